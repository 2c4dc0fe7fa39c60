"""The exact search as LLVM IR, specialised to an instruction set, a descriptor length and k.

Queries lie across the vector lanes, less a shift s that suits the CPU. Rows are broadcast 32 bits at a time. Then

    |q − g|² = |q|² + Σ g(g − 2s) − 2 g · (q − s)

exactly, and nothing is ever summed across lanes. Rows are taken a block at a time. Within a block, the last two terms
go in the high bits of a 32-bit key and the row's number in its spare low bits, so one lane-wise minimum finds the
nearest row, its number and the lowest of any ties. After each block the keys are merged into the result.

Both ways, the same products also give each row its nearest queries. A row keeps keys for each lane, which number the
queries' vectors, and only after the last query are the lanes compared.

Winograd's inner product (1968) needs half as many products. With each descriptor cut into halves 1 and 2,

    |q − g|² = |q₁ − q₂|² + |g₁ − g₂|² − 2 (g₁ − q₂) · (q₁ − g₂)
"""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from lookalike.search.instructions import I32, Shape, call, difference

LARGEST = 2**31 - 1
MAX_DIM = LARGEST // 255**2  # longer descriptors could overflow an int32 distance
NO_QUERY = 2**63 - 1  # in `backward`: the distance `LARGEST`, and the number −1
PIECE = 5  # fields
I8, I64 = ir.IntType(8), ir.IntType(64)


def build(shape: Shape) -> ir.Module:
    """The module of `search(rows, pieces, count, queries, n, distances, indices, stride, scratch, backward)`.

    A piece is five int64: its first row, its stop row, the slot it counts towards, the index of its first row, and that
    row's place in `backward`. `distances` and `indices` are (slots, k, stride), hold the nearest so far, and are
    updated in whole panels. `backward` is (places, k) int64, each a distance above a query's 32-bit number.
    `scratch` is zeroed.
    """
    return _Writer(shape).module


class _Writer:
    def __init__(self, shape: Shape) -> None:
        self.shape, self.cpu = shape, shape.instructions
        self.vector = ir.VectorType(I32, self.cpu.lanes)
        self.module = ir.Module()
        byte, word, long = I8.as_pointer(), I32.as_pointer(), I64.as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [byte, long, I64, byte, I64, word, word, I64, word, long])
        function = ir.Function(self.module, signature, "search")
        for argument in function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")
        self.b = b = ir.IRBuilder(function.append_basic_block())
        rows, pieces, count, queries, n, self.distances, self.indices, self.stride, scratch, backward = function.args
        self.totals = [[b.alloca(self.vector) for _ in range(self.cpu.vectors)] for _ in range(self.cpu.rows)]
        self.carried = [b.alloca(self.vector) for _ in range(2)]
        self.sum = b.alloca(I32)
        aligned = b.and_(b.add(b.ptrtoint(scratch, I64), I64(63)), I64(-64))
        self.best = b.inttoptr(aligned, word)
        self.row_best = self.at(self.best, shape.k * self.cpu.panel)
        self.panels = self.at(self.row_best, shape.backward_words)
        padded = b.and_(b.add(n, I64(self.cpu.panel - 1)), I64(-self.cpu.panel))
        self.norms = self.at(self.panels, (padded, shape.words))
        self.staged = self.at(self.norms, padded)
        self.row_keys = self.at(self.staged, shape.block * shape.words)

        self.pack(queries, n)
        with self.loop(0, count) as piece:
            start, stop, slot, first, place = (b.load(self.at(pieces, (piece, PIECE), field)) for field in range(PIECE))
            with self.loop(start, stop, shape.block) as block:
                size = self.extreme("smin", b.sub(stop, block), I64(shape.block))
                self.stage_block(self.at(rows, (block, shape.dim)), size)
                self.clear(self.row_best, shape.backward_words)
                with self.loop(0, n, self.cpu.panel) as query:
                    self.query_keys = self.keys_of_panel(query, n) if shape.both_ways else []
                    panel = self.at(self.panels, (query, shape.words))
                    with b.if_else(b.icmp_signed(">", b.sub(n, query), I64(self.cpu.panel // 2))) as branches:
                        for branch, vectors in zip(branches, (self.cpu.vectors, self.cpu.vectors // 2), strict=True):
                            with branch:
                                self.scan(panel, size, vectors)
                    self.merge(slot, query, b.trunc(b.add(first, b.sub(block, start)), I32))
                if shape.both_ways:
                    self.merge_backward(self.at(backward, (b.add(place, b.sub(block, start)), shape.k)), size)
        b.ret_void()

    def pack(self, queries: ir.Value, n: ir.Value) -> None:
        """Interleave the queries word by word: (panel, word, lane)."""
        b, panel, words = self.b, self.cpu.panel, self.shape.words
        with self.loop(0, n) as query:
            b.store(
                self.stage(self.at(queries, (query, self.shape.dim)), self.staged, True), self.at(self.norms, query)
            )
            lane = b.and_(query, I64(panel - 1))
            with self.loop(0, words) as word:
                place = self.at(self.panels, (b.sub(query, lane), words), (word, panel), lane)
                b.store(b.load(self.at(self.staged, word)), place)

    def stage_block(self, rows: ir.Value, size: ir.Value) -> None:
        b, shape = self.b, self.shape
        with self.loop(0, size) as row:
            bias = self.stage(self.at(rows, (row, shape.dim)), self.at(self.staged, (row, shape.words)), False)
            b.store(b.or_(b.shl(bias, I32(shape.spare_bits)), b.trunc(row, I32)), self.at(self.row_keys, row))

    def stage(self, source: ir.Value, target: ir.Value, is_query: bool) -> ir.Value:
        """Copy one descriptor at the width the instructions want, and return its own term of the distance."""
        b, element, shift = self.b, ir.IntType(self.cpu.bits), self.cpu.shift
        target = b.bitcast(target, element.as_pointer())
        b.store(I32(0), self.sum)
        with self.loop(0, self.shape.dim) as i:
            value = b.zext(b.load(self.at(source, i)), I32)
            b.store(b.trunc(b.sub(value, I32(shift * is_query)), element), self.at(target, i))
            b.store(
                b.add(b.load(self.sum), b.mul(value, value if is_query else b.sub(value, I32(2 * shift)))), self.sum
            )
        if self.cpu.winograd:
            half = self.shape.words * 16 // self.cpu.bits
            b.store(I32(0), self.sum)
            with self.loop(0, half) as i:
                gap = b.sext(b.sub(b.load(self.at(target, i)), b.load(self.at(target, i, half))), I32)
                b.store(b.add(b.load(self.sum), b.mul(gap, gap)), self.sum)
        return b.load(self.sum)

    def clear(self, keys: ir.Value, count: int) -> None:
        with self.loop(0, count, self.cpu.lanes) as place:
            self.store(self.splat(I32(LARGEST)), self.at(keys, place))

    def keys_of_panel(self, first: ir.Value, n: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
        """For each vector: what turns a query's key into a row's, and a floor that rules out the lanes past `n`."""
        b, lanes, keys = self.b, self.cpu.lanes, []
        for query in (b.add(first, I64(v * lanes)) for v in range(self.cpu.vectors)):
            norms = b.shl(self.load(self.at(self.norms, query)), self.splat(I32(self.shape.spare_bits)))
            number, left = (self.splat(b.trunc(each, I32)) for each in (b.udiv(query, I64(lanes)), b.sub(n, query)))
            exists = b.icmp_signed("<", self.vector(list(range(lanes))), left)
            keys.append((b.add(norms, number), b.select(exists, self.vector(None), self.splat(I32(LARGEST)))))
        return keys

    def scan(self, panel: ir.Value, size: ir.Value, vectors: int) -> None:
        """Leave in `best` the k smallest keys of the staged block, for that many vectors of one panel of queries."""
        b = self.b
        self.clear(self.best, self.shape.k * self.cpu.panel)
        whole = b.sub(size, b.urem(size, I64(self.cpu.rows)))
        with self.loop(0, whole, self.cpu.rows) as row:
            self.tile(panel, row, self.cpu.rows, vectors)
        with self.loop(whole, size) as row:
            self.tile(panel, row, 1, vectors)

    def tile(self, panel: ir.Value, first: ir.Value, height: int, vectors: int) -> None:
        b, cpu, words = self.b, self.cpu, self.shape.words
        totals = [row[:vectors] for row in self.totals[:height]]
        for total in (total for row in totals for total in row):
            b.store(self.splat(I32(0)), total)
        halves = (0, words // 2) if cpu.winograd else (0,)
        with self.loop(0, words // len(halves), unroll=2) as word:
            queries = [
                [self.load(self.at(panel, (word, cpu.panel), half * cpu.panel + v * cpu.lanes)) for half in halves]
                for v in range(vectors)
            ]
            for r, row in enumerate(totals):
                g = [
                    self.splat(b.load(self.at(self.staged, (first, words), r * words + half, word))) for half in halves
                ]
                for total, q in zip(row, queries, strict=True):
                    factors = g[0], q[0]
                    if cpu.winograd:
                        factors = difference(b, cpu.bits, g[0], q[1]), difference(b, cpu.bits, q[0], g[1])
                    b.store(cpu.accumulate(b, b.load(total), *factors), total)
        shift = self.splat(I32(self.shape.spare_bits + 1))
        for r, row in enumerate(totals):
            row_key = self.splat(b.load(self.at(self.row_keys, first, r)))
            for v, total in enumerate(row):
                key = b.sub(row_key, b.shl(b.load(total), shift))
                self.insert(key, self.at(self.best, v * cpu.lanes), cpu.panel)
                if self.shape.both_ways:
                    own, floor = self.query_keys[v]
                    keys = self.at(self.row_best, (b.add(first, I64(r)), self.shape.k * cpu.lanes))
                    self.insert(self.extreme("smax", b.add(key, own), floor), keys, cpu.lanes)

    def insert(self, key: ir.Value, best: ir.Value, step: int) -> None:
        """Insertion sort without branches: each rank keeps the smaller key and passes the larger on."""
        b = self.b
        with b.goto_entry_block():
            carried = b.alloca(key.type)
        b.store(key, carried)
        with self.loop(0, self.shape.k) as rank:
            place = b.bitcast(self.at(best, (rank, step)), key.type.as_pointer())
            pair = b.load(place, align=4), b.load(carried)
            b.store(self.extreme("smin", *pair), place, align=4)
            b.store(self.extreme("smax", *pair), carried)

    def extreme(self, which: str, first: ir.Value, second: ir.Value) -> ir.Value:
        kind = first.type if first.type == I64 else f"v{self.cpu.lanes}i32"
        return call(self.b, f"llvm.{which}.{kind}", first.type, first, second)

    def merge_backward(self, results: ir.Value, size: ir.Value) -> None:
        """Unpack each staged row's keys, which still include its own number, and insert them into its result."""
        b, k, bits, lanes = self.b, self.shape.k, self.shape.spare_bits, self.cpu.lanes
        with self.loop(0, size) as row, self.loop(0, k * lanes) as place:
            stored = b.load(self.at(self.row_best, (row, k * lanes), place))
            key = b.sub(b.zext(stored, I64), row)
            query = b.add(b.mul(b.and_(key, I64((1 << bits) - 1)), I64(lanes)), b.urem(place, I64(lanes)))
            pair = b.or_(b.shl(b.lshr(key, I64(bits)), I64(32)), query)
            pair = b.select(b.icmp_signed("==", stored, I32(LARGEST)), I64(NO_QUERY), pair)
            self.insert(pair, self.at(results, (row, k)), 1)

    def merge(self, slot: ir.Value, query: ir.Value, first_index: ir.Value) -> None:
        """Unpack the block's keys, and insert them into the slot's result behind any equal distances."""
        b, k, bits = self.b, self.shape.k, self.shape.spare_bits
        results = b.add(b.mul(b.mul(slot, I64(k)), self.stride), query)
        with self.loop(0, self.cpu.panel, self.cpu.lanes) as lane, self.loop(0, k) as found:
            key = self.load(self.at(self.best, (found, self.cpu.panel), lane))
            distance = b.add(b.ashr(key, self.splat(I32(bits))), self.load(self.at(self.norms, query, lane)))
            distance = b.select(b.icmp_signed("==", key, self.splat(I32(LARGEST))), key, distance)
            b.store(distance, self.carried[0])
            b.store(b.add(b.and_(key, self.splat(I32((1 << bits) - 1))), self.splat(first_index)), self.carried[1])
            with self.loop(found, k) as rank:
                offset = b.add(b.add(results, b.mul(rank, self.stride)), lane)
                nearer = b.icmp_signed("<", distance, self.load(self.at(self.distances, offset)))
                for output, carried in zip((self.distances, self.indices), self.carried, strict=True):
                    old, new = self.load(self.at(output, offset)), b.load(carried)
                    self.store(b.select(nearer, new, old), self.at(output, offset))
                    b.store(b.select(nearer, old, new), carried)

    @contextmanager
    def loop(self, start: ir.Value | int, stop: ir.Value | int, step: int = 1, unroll: int = 0) -> Iterator[ir.Value]:
        b, before = self.b, self.b.block
        test, body, after = (b.append_basic_block() for _ in range(3))
        b.branch(test)
        b.position_at_end(test)
        index = b.phi(I64)
        index.add_incoming(_int64(start), before)
        b.cbranch(b.icmp_signed("<", index, _int64(stop)), body, after)
        b.position_at_end(body)
        yield index
        index.add_incoming(b.add(index, I64(step), flags=["nsw"]), b.block)
        again = b.branch(test)
        if unroll:
            hint = self.module.add_metadata([ir.MetaDataString(self.module, "llvm.loop.unroll.count"), I32(unroll)])
            identity = self.module.add_metadata([I64(len(self.module.metadata)), hint])
            identity.operands = (identity, hint)  # LLVM knows a loop's hints by a node that names itself
            again.set_metadata("llvm.loop", identity)
        b.position_at_end(after)

    def at(self, pointer: ir.Value, *terms: ir.Value | int | tuple[ir.Value, int]) -> ir.Value:
        """The address `pointer[Σ terms]`, where a pair is a product."""
        for term in terms:
            offset = self.b.mul(term[0], I64(term[1])) if isinstance(term, tuple) else _int64(term)
            pointer = self.b.gep(pointer, [offset], inbounds=True)
        return pointer

    def load(self, pointer: ir.Value) -> ir.Value:
        return self.b.load(self.b.bitcast(pointer, self.vector.as_pointer()), align=4)

    def store(self, value: ir.Value, pointer: ir.Value) -> None:
        self.b.store(value, self.b.bitcast(pointer, self.vector.as_pointer()), align=4)

    def splat(self, scalar: ir.Value) -> ir.Value:
        one = self.b.insert_element(self.vector(ir.Undefined), scalar, I32(0))
        return self.b.shuffle_vector(one, one, self.vector(None))


def _int64(value: ir.Value | int) -> ir.Value:
    return I64(value) if isinstance(value, int) else value
