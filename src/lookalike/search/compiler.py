"""Kernels as machine code: compiled once per machine, kept in the user's cache, and called without the GIL."""

import ctypes
import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import llvmlite
from llvmlite import binding

from lookalike.files import cache_folder, replacing
from lookalike.search import instructions, kernel

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 10)
_llvm = threading.Lock()  # LLVM's shared context is not thread-safe


def machine_code(shape: instructions.Shape, machine: binding.TargetMachine) -> bytes:
    module = binding.parse_assembly(str(kernel.build(shape)))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _cached_code(shape: instructions.Shape, machine: binding.TargetMachine, cpu: str) -> bytes:
    """A file starts with the hash of its code, so that a damaged one is compiled again rather than run."""
    sources = [Path(str(module.__file__)).read_bytes() for module in (kernel, instructions)]
    version = hashlib.sha256(repr((sources, llvmlite.__version__, machine.triple, cpu)).encode()).hexdigest()[:16]
    name = f"{shape.instructions.name}-{shape.dim}-{shape.k}-{1 + shape.both_ways}"
    path = cache_folder() / "kernels" / f"{name}-{version}.o"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    code = machine_code(shape, machine)
    with suppress(OSError):  # with nowhere to write, each run compiles for itself
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(hashlib.sha256(code).digest() + code)
    return code


class Kernel(NamedTuple):
    shape: instructions.Shape
    search: Callable[..., None]  # see `kernel.build`


def compiled(shape: instructions.Shape) -> Kernel:
    with _llvm:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        # Only the features that the set needs, so that each path is the same code on every CPU that runs it.
        features = ",".join(f"+{name}" for name in sorted(shape.instructions.needs))
        machine = binding.Target.from_default_triple().create_target_machine(features=features, opt=3, jit=True)
        code = _cached_code(shape, machine, features)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        function = _SIGNATURE(engine.get_function_address("search"))
    function.engine = engine  # type: ignore[attr-defined]  # it owns the code's memory
    return Kernel(shape, function)
