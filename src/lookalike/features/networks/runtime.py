"""A graph in ONNX Runtime: one photo a call on the CPU, and the waiting threads' photos as one batch on a GPU."""

import os
import shutil
import sys
import threading
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike import workers
from lookalike.arrays import Floats
from lookalike.errors import LookalikeError
from lookalike.features.devices import CPU, Device
from lookalike.files import cache_folder

Bytes = NDArray[np.uint8]
Inputs = Mapping[str, Floats]
Runner = Callable[[Inputs], list[Floats]]  # one photo's inputs to its outputs, from any thread
LARGEST_BATCH = 32  # photos; it bounds the GPU's memory
_MOST_THREADS = 8  # for one photo, whose steps are too short to share among more


def runner(graph: Bytes, device: Device) -> Runner:
    """From the 8-bit graph. Its activations are quantised per call, so there a batch would tie its photos together."""
    if device is CPU:
        return Cores(graph)
    from lookalike.features.networks.floating import float_graph

    session = _gpu_session(float_graph(graph.tobytes(), device.precision, device.fused), device)

    def run(batch: Inputs) -> list[Floats]:
        try:
            outputs: list[Floats] = session.run(None, batch)
        except Exception as error:  # ONNX Runtime's errors have no base of their own
            raise _failure(device, error) from error
        if not all(np.isfinite(output).all() for output in outputs):
            raise _failure(device, f"the network overflows in {device.precision}")
        return outputs

    return Batches(run)


class Cores:
    """A photo of a batch has one thread, and a lone photo has them all. The outputs are the same to the last bit.

    A session's threads are fixed, so each kind of caller has its own. They share their weights.
    """

    def __init__(self, graph: Bytes) -> None:
        self._graph, self._starting = graph, threading.Lock()
        self._sessions: dict[int, Any] = {}

    def __call__(self, inputs: Inputs) -> list[Floats]:
        threads = min(workers.threads(), _MOST_THREADS)
        with self._starting:
            if threads not in self._sessions:
                self._sessions[threads] = _cpu_session(self._graph, threads)
        return [output[0] for output in self._sessions[threads].run(None, inputs)]


class Batches:
    """Calls of one shape that arrive while a batch is running make the next one. None waits for company."""

    def __init__(self, run: Callable[[Inputs], list[Floats]]) -> None:
        self._run, self._thread = run, ThreadPoolExecutor(1, "lookalike-gpu")
        self._waiting: dict[object, list[tuple[Inputs, Future[list[Floats]]]]] = {}
        self._lock = threading.Lock()

    def __call__(self, inputs: Inputs) -> list[Floats]:
        shape = tuple(each.shape for each in inputs.values())
        outputs: Future[list[Floats]] = Future()
        with self._lock:
            if shape not in self._waiting:
                self._thread.submit(self._run_waiting, shape)
            self._waiting.setdefault(shape, []).append((inputs, outputs))
        return outputs.result()

    def _run_waiting(self, shape: object) -> None:
        with self._lock:
            waiting = self._waiting.pop(shape)
        for start in range(0, len(waiting), LARGEST_BATCH):
            photos, futures = zip(*waiting[start : start + LARGEST_BATCH], strict=True)
            try:
                stacked = {
                    name: np.concatenate([photo[name] for photo in photos]).reshape(len(photos), *each.shape[-2:])
                    for name, each in photos[0].items()
                }
                outputs = self._run(stacked)
                results = [[output[number].copy() for output in outputs] for number in range(len(photos))]
            except Exception as error:
                for future in futures:
                    future.set_exception(error)
            else:
                for future, result in zip(futures, results, strict=True):
                    future.set_result(result)


@cache
def load_provider(device: Device) -> Any:
    """ONNX Runtime, with the libraries that the device needs; or an error that says how to get them."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or the import writes a device id and looks up a host
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    if device.provider == "CUDAExecutionProvider":
        with redirect_stdout(sys.stderr):  # it prints its complaints where the results go
            onnxruntime.preload_dlls()
    if device.provider in onnxruntime.get_available_providers():
        return onnxruntime
    if device.package == CPU.package:
        raise LookalikeError(f"this ONNX Runtime has no {device.provider}, which only its build for macOS has")
    raise LookalikeError(
        f"this ONNX Runtime has no {device.provider}. Two of its builds cannot share an environment, so run"
        f' `pip uninstall {CPU.package} {device.package.partition("[")[0]}` and then `pip install "{device.package}"`'
    )


def _options(threads: int = 1) -> Any:
    options = load_provider(CPU).SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or idle threads keep their cores
    options.log_severity_level = 3
    return options


def _cpu_session(graph: Bytes, threads: int) -> Any:
    start = partial(load_provider(CPU).InferenceSession, sess_options=_options(threads), providers=[CPU.provider])
    with suppress(Exception):  # with nowhere to write, each session packs the weights for itself
        return start(_packed(graph))
    return start(graph.tobytes())


def _packed(graph: Bytes) -> Path:
    """The graph in the user's cache, beside its weights as this CPU multiplies them. A damaged copy is made again.

    ONNX Runtime maps those, so that all the sessions of all processes share one copy in memory.
    """
    onnxruntime, folder = load_provider(CPU), cache_folder() / "models" / f"{zlib.crc32(graph.data):08x}.packed"
    model, weights, seal = folder / "graph.onnx", folder / "weights.bin", folder / "checksums.txt"

    def checksums() -> str:
        return ascii(
            [onnxruntime.__version__, *(zlib.crc32(np.memmap(each, mode="r").data) for each in (model, weights))]
        )

    def is_whole() -> bool:
        with suppress(OSError, ValueError):
            return seal.read_text() == checksums()
        return False

    if not is_whole():
        from filelock import FileLock

        with FileLock(folder.with_suffix(".lock")):
            if not is_whole():
                shutil.rmtree(folder, ignore_errors=True)  # and not overwritten, as another process may have it mapped
                folder.mkdir()
                options = _options()
                options.optimized_model_filepath = str(model)
                options.add_session_config_entry(
                    "session.optimized_model_external_initializers_file_name", weights.name
                )
                options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
                onnxruntime.InferenceSession(graph.tobytes(), options, [CPU.provider])
                seal.write_text(checksums())
    return model


def _gpu_session(graph: bytes, device: Device) -> Any:
    onnxruntime, options = load_provider(device), _options()
    # Some releases fuse a sum and a layer norm into a kernel that squares in 16 bits, which large tokens overflow.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False  # it would keep a block for each shape of batch, and DirectML refuses it
    try:
        session = onnxruntime.InferenceSession(
            graph, options, [device.provider], [dict(device.options)], enable_fallback=False
        )
    except Exception as error:
        raise _failure(device, error) from error
    if device.provider not in session.get_providers():  # ONNX Runtime would carry on with the CPU
        raise _failure(device, f"it did not start; is its driver installed, and all of {device.package}?")
    return session


def _failure(device: Device, cause: object) -> LookalikeError:
    return LookalikeError(f"{device.provider} failed (`--device cpu` does without it): {' '.join(str(cause).split())}")
