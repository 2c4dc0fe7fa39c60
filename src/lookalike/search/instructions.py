"""The vector instructions that each kind of CPU offers for dot products of bytes, and the tiles that suit them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from llvmlite import binding, ir
from numpy._core._multiarray_umath import __cpu_features__

from lookalike.errors import LookalikeError

I32 = ir.IntType(32)
_CHUNK = 1024  # queries; a multiple of every panel
_QUICK_TO_ADD = (
    "znver1",
    "znver2",
    "znver3",
)  # these CPUs add vectors of integers at least twice as fast as they multiply


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's intrinsics."""
    function = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(result, [argument.type for argument in arguments]), name
    )
    return builder.call(function, arguments)


def _elements(builder: ir.IRBuilder, bits: int, *vectors: ir.Value) -> list[ir.Value]:
    return [builder.bitcast(v, ir.VectorType(ir.IntType(bits), v.type.count * 32 // bits)) for v in vectors]


def difference(builder: ir.IRBuilder, bits: int, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.bitcast(builder.sub(*_elements(builder, bits, first, second)), first.type)


def _vpdpbusd(builder: ir.IRBuilder, total: ir.Value, row: ir.Value, queries: ir.Value) -> ir.Value:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.type.count}"
    return call(builder, name, total.type, total, row, queries)


def _vpmaddwd(builder: ir.IRBuilder, total: ir.Value, row: ir.Value, queries: ir.Value) -> ir.Value:
    return builder.add(
        total, call(builder, "llvm.x86.avx2.pmadd.wd", total.type, *_elements(builder, 16, row, queries))
    )


def _udot(builder: ir.IRBuilder, total: ir.Value, row: ir.Value, queries: ir.Value) -> ir.Value:
    return call(builder, "llvm.aarch64.neon.udot.v4i32.v16i8", total.type, total, *_elements(builder, 8, queries, row))


def _plain(builder: ir.IRBuilder, total: ir.Value, row: ir.Value, queries: ir.Value) -> ir.Value:
    lanes = total.type.count
    products = builder.mul(
        *(builder.sext(v, ir.VectorType(I32, 2 * lanes)) for v in _elements(builder, 16, row, queries))
    )
    even, odd = (
        builder.shuffle_vector(products, products, ir.Constant(total.type, list(range(first, 2 * lanes, 2))))
        for first in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


@dataclass(frozen=True, eq=False)
class InstructionSet:
    name: str
    needs: frozenset[str]  # CPU features, by LLVM's names
    lanes: int  # 32-bit lanes in a vector; each holds one query
    bits: int  # the width that a descriptor's byte is stored at, so a lane holds 32 / bits of them
    vectors: int  # a tile is `vectors` × `rows` running totals, as many as the registers hold
    rows: int
    accumulate: Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]  # total + row · queries, by lane
    shift: int = 128  # taken from the queries' bytes, for instructions that want them signed
    winograd: bool = False  # two additions take the place of every other product

    @cached_property
    def panel(self) -> int:
        """The queries that one tile serves."""
        return self.lanes * self.vectors


@dataclass(frozen=True)
class Shape:
    """What one kernel is specialised to, and the sizes that follow from that."""

    instructions: InstructionSet
    dim: int
    k: int
    both_ways: bool = False  # it also finds each row's nearest queries

    @cached_property
    def words(self) -> int:
        """32-bit words in one staged descriptor."""
        words = -(-self.dim * self.instructions.bits // 32)
        return words + words % 2 * self.instructions.winograd

    @cached_property
    def spare_bits(self) -> int:
        return min(8, 31 - (self.dim * 255**2 + 1).bit_length())

    @cached_property
    def block(self) -> int:
        """Rows in a block: as many as the spare bits can number and a first-level cache can hold, in whole tiles."""
        most = min(1 << self.spare_bits, max(16, 6144 // self.words))
        return most - most % self.instructions.rows or most

    @cached_property
    def chunk(self) -> int:
        """The most queries in one call, in whole panels. Both ways, the spare bits must number their vectors."""
        return min(_CHUNK, self.instructions.lanes << self.spare_bits) if self.both_ways else _CHUNK

    @cached_property
    def backward_words(self) -> int:
        """Each staged row's running keys."""
        return self.block * self.k * self.instructions.lanes * self.both_ways

    @cached_property
    def scratch_words(self) -> int:
        """The staged rows and their keys, and a panel's running keys. Each query adds its staged words and its norm."""
        return self.block * (self.words + 1) + self.k * self.instructions.panel + self.backward_words + 64


INSTRUCTION_SETS = (
    InstructionSet("avx512-vnni", frozenset({"avx512f", "avx512bw", "avx512vnni"}), 16, 8, 4, 5, _vpdpbusd),
    InstructionSet("avx-vnni", frozenset({"avx2", "avxvnni"}), 8, 8, 2, 5, _vpdpbusd),
    InstructionSet("avx2", frozenset({"avx2"}), 8, 16, 2, 5, _vpmaddwd),
    InstructionSet("avx2-winograd", frozenset({"avx2"}), 8, 16, 2, 4, _vpmaddwd, shift=0, winograd=True),
    InstructionSet("arm-dotprod", frozenset({"dotprod"}), 4, 8, 4, 5, _udot, shift=0),
    InstructionSet("portable", frozenset(), 4, 16, 2, 4, _plain),
)


@cache
def available() -> dict[str, InstructionSet]:
    """The sets that this CPU can run, quickest first."""
    features = {name for name, present in binding.get_host_cpu_features().items() if present}
    if __cpu_features__.get("ASIMDDP"):  # LLVM does not look for it on Linux, nor for anything on macOS
        features.add("dotprod")
    sets = [each for each in INSTRUCTION_SETS if each.needs <= features]
    if binding.get_host_cpu_name() in _QUICK_TO_ADD:
        sets.sort(key=lambda each: not each.winograd)
    return {each.name: each for each in sets}


def chosen() -> InstructionSet:
    """The quickest set, or the one that `LOOKALIKE_INSTRUCTIONS` names."""
    sets = available()
    name = os.environ.get("LOOKALIKE_INSTRUCTIONS") or next(iter(sets))
    if name not in sets:
        raise LookalikeError(f"LOOKALIKE_INSTRUCTIONS is {name!r}, and this CPU can run only {', '.join(sets)}")
    return sets[name]
