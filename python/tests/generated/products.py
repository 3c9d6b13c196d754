"""Writes kernels whose loops multiply matrices: those that TMA, roles, persistence, overlap and swaps apply to.

Any set of choices gives a valid kernel, so a failure shrinks by making its choices plain, one at a time. Programs
write to distinct elements, or add atomically, so the result does not depend on their order.
"""

import random
from dataclasses import dataclass, replace

from launches import Launch, numpy_type
from matrices import Axis, Draft, Matrix, round_up
from writer import PRELUDE

HALF_SHARED = 114 * 1024
POINTERS = ["recomputed", "advanced"]
FLOATS = ["float16", "bfloat16", "float8e4nv", "float8e5", "float32"]
FORMATS = {"float16": "fp16", "bfloat16": "bf16", "float8e4nv": "e4m3", "float8e5": "e5m2"}
# Each half is the code of 0, 1 or 2, with either sign.
E2M1_PAIRS = [high << 4 | low for high in (0, 2, 4, 10, 12) for low in (2, 4, 8, 10, 12)]

SPECIALISED = {r"l\d specialises": [", warp_specialize=True"]}
# Some optimisations need many choices to fall their way, which chance alone seldom gives.
THEMES = [
    SPECIALISED
    | {r"l\d kind": ["attention"], "type": FLOATS[:2], r"l\d (branch|effect)": [None], r"l\d.* afterwards": [False]}
    | {"tile": [(64, 64), (128, 64), (128, 32)], "warps": [4, 8], r"l\d depth": [32, 64]},
    {r"l\d_. spelling": ["descriptor"], r"(l\d_K|M|N) is ragged": [False, True], r"l\d_._offset is loaded": [True]}
    | {r"l\d_. offset": [16, 64], "batches": [2, 3], r"l\d_. address": [False, False, False, True]},
    {"fills a processor": [True], "order": ["axes", "flat", "plane", "grouped"], r"l\d branch": [None]}
    | {r"l\d form": ["strided", "counted", "backwards", "offset", "early", "nested"], r".* is (ragged|loaded)": [False]}
    | {"M blocks": [2, 3], "loops": [1, 2], r"l0_[ab] pitch ends inside a sector": [True, False]},
    SPECIALISED | {"loops": [2, 3], r"l\d branch": [None, "all", "work", "load"], r"l\d stands in": [None, "repeats"]},
]
THIN_FP4 = {
    "type": FLOATS[:3],
    "thin": [16, 8],
    "tile": [(64, 128), (128, 128), (128, 256)],
    r"l\d depth": [64, 128],
} | {r"l\d kind": ["plain"], r"l\d is scaled": [True], r"l\d_right is packed": [True], "CTAs": [None]}


def narrow(value, dtype):
    """The value as `dtype`, wrapped if that type is too small to round it."""
    return f"wrap({value}).to(tl.float32).to(tl.{dtype})" if "8" in dtype else f"({value}).to(tl.{dtype})"


def coarser(walk, unit):
    """The axis with one element for each `unit` of `walk`."""
    start, bound = f"({walk.start} // {unit})", f"tl.cdiv({walk.bound}, {unit})"
    sizes = -(-walk.extent // unit), 0, walk.high // unit
    return Axis(walk.size // unit, start, bound, *sizes, f"({walk.first} // {unit})", walk.step // unit)


class Kernel:
    """Each tile of the result is summed by one or more loops, and then stored."""

    def __init__(self, w):
        self.w = w
        w.favoured = w.pick("theme", 0.7, {}, *THEMES)
        w.favoured = w.pick("thin fp4 theme", 0.06, w.favoured, THIN_FP4)
        self.dtype = w.pick("type", 0.5, *FLOATS, "bfloat16", "int8")
        self.sum_type = "int32" if self.dtype == "int8" else "float32"
        self.height, self.width = w.pick(
            "tile", 0.7, (64, 64), *[(128, 64), (128, 128), (64, 128), (64, 32), (128, 32)] * 2, (128, 256), (256, 64)
        )
        self.height = w.pick("odd height", 0.1, self.height, 48, 80, 96, 192, 32)
        self.height = w.pick("thin", 0.12, self.height, 16, 16, 32, 8)
        self.width = w.pick("odd width", 0.12, self.width, 16, 24, 48, 80, 96, 160)
        self.is_large = self.height * self.width > 128 * 128
        self.options = {"num_warps": 8 if self.is_large else w.pick("warps", 0.5, 4, 8, 8, 4)}
        if stages := w.pick("stages", 0.75, None, 1, 2, 2, 3, 3, 4, 4, *[5, 6, 7, 8] * (not self.is_large)):
            self.options["num_stages"] = stages
        if ctas := w.pick("CTAs", 0.15, None, 2, 2, 4):
            self.options["num_ctas"] = ctas
        self.is_alone = w.maybe("fills a processor", 0.5)
        self.batches = w.pick("batches", 0.5, 1, 2, 3)
        self.overwrites = w.maybe("overwrites its operand", 0.06)
        self.inputs, self.overwritten = [], None
        self.write_tiles()
        self.tile_depth = w.depth
        self.write_result([self.write_loop(f"l{i}") for i in range(w.pick("loops", 0.3, 1, 2, 2, 3))])

    def extent(self, name, size, most):
        w = self.w
        extent = size * w.pick(f"{name} blocks", 0.8, 1, *range(2, most + 1))
        extent = max(extent - w.pick(f"{name} edge", 0.6, 0, 16, 16, 16, 32, 8, 8, 4, 1, 13), 1)
        return w.pick(f"{name} is tiny", 0.06, extent, 0, 0, 1, 16)

    def bound(self, name, extent):
        """Names the extent, which may differ from batch to batch."""
        w = self.w
        if extent and w.maybe(f"{name} is ragged", 0.12):
            unit = 16 if extent % 16 == 0 else 1
            ends = [max(extent // unit * share // 3, 1) for share in (3, 1, 2)]
            w.emit(f"{name} = tl.load({w.table(name + '_ends', ends)} + z) * {unit}")
            return name
        return w.number(name, extent)

    def write_tiles(self):
        """Finds the tile `pm`, `pn` of batch `z`."""
        w, sizes = self.w, (self.height, self.width)
        most = 2 if self.is_large or self.batches > 1 else 3
        extents = [self.extent("M", self.height, most), self.extent("N", self.width, 2)]
        shifts = [w.pick(f"{name} shift", 0.06, 0, -16, -64, 16) for name in "MN"]
        down, across = (max(-(-(e - s) // size), 1) for e, s, size in zip(extents, shifts, sizes, strict=True))
        down += w.maybe("spare programs", 0.1)
        across = 1 if self.overwrites else across
        self.tiles = down * across * self.batches
        order = w.pick("order", 0.6, "axes", "flat", "plane", "grouped", "persistent", "persistent")
        if order == "axes":
            self.grid = down, across, self.batches
            w.emit("pm, pn, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)")
            w.emit("tile = (z * tl.num_programs(1) + pn) * tl.num_programs(0) + pm")
        else:
            self.grid = (self.tiles,)
            if order == "persistent":
                self.grid = (w.pick("workers", 0.7, 1, 2, 3, 5),)
                more = w.pick("tile loop", 0.4, "", ", flatten=True", ", warp_specialize=True")
                tiles = w.number("tiles", self.tiles)
                w.enter(f"for tile in tl.range(tl.program_id(0), {tiles}, tl.num_programs(0){more}):")
            elif order == "plane":
                self.grid = down * across, self.batches
                w.emit("tile = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)")
            else:
                w.emit("tile = tl.program_id(0)")
            w.emit(f"tall, wide = {w.number('down', down)}, {w.number('across', across)}")
            w.emit("z, at = tile // (tall * wide), tile % (tall * wide)")
            if order == "grouped":
                w.emit("lead = at // (2 * wide) * 2", "group = tl.minimum(tall - lead, 2)")
                w.emit("pm, pn = lead + at % (2 * wide) % group, at % (2 * wide) // group")
            else:
                w.emit("pm, pn = at // wide, at % wide")
        axes = []
        for name, size, extent, shift, count in zip("mn", sizes, extents, shifts, (down, across), strict=True):
            w.emit(f"{name}0 = p{name} * {size}" + (f" + {w.number(name + '_shift', shift)}" if shift else ""))
            bound = self.bound(name.upper(), extent)
            axes.append(Axis(size, f"{name}0", bound, extent, shift, shift + count * size))
        self.rows, self.columns = axes
        if skipped := w.pick("skipped", 0.12, None, f"m0 >= {self.rows.bound}", "tile % 3 == 1"):
            if order == "persistent":
                w.enter(f"if not ({skipped}):")
            else:
                w.emit(f"if {skipped}:", "    return")
        zeros = f"tl.full({sizes}, {w.pick('first sum', 0.1, 0, 3)}, tl.{self.sum_type})"
        w.emit(f"acc = {zeros}")
        if w.maybe("loads its first sum", 0.08):
            w.emit(f"acc = {self.operand('bias', self.sum_type, self.rows, self.columns).load()}")

    def operand(self, name, dtype, *axes):
        shared = self.w.pick(f"{name} aliases", 0.1, None, *[it.array for it in self.inputs if it.dtype == dtype])
        self.inputs.append(Matrix(self.w, name, dtype, axes, "z", self.batches, within=shared))
        return self.inputs[-1]

    def output(self, name, dtype, axes, **options):
        hosts = [it.array for it in self.inputs if it.dtype == dtype]
        within = self.w.pick(f"{name} shares an array", 0.3, None, *hosts)
        if within:  # No later operand may lie over the output.
            self.inputs = [it for it in self.inputs if it.array != within]
        options = {"which": "z", "count": self.batches} | options
        return Matrix(self.w, name, dtype, axes, private=True, within=within, **options)

    def plan_walk(self, name, size):
        """The axis that the loop walks, the lines that open the loop, and those that start and end each trip."""
        w, k, i = self.w, f"{name}_k", f"{name}_i"
        extent = self.extent(f"{name}_K", size, 3 if self.is_large or size > 128 else 7)
        end = self.bound(f"{name}_K", extent)
        trips, high = f"tl.cdiv({end}, {size})", round_up(extent, size)
        axis = Axis(size, k, end, extent, 0, high, "0", size)
        more = w.pick(f"{name} specialises", 0.55, "", ", warp_specialize=True")
        more += w.pick(f"{name} options", 0.12, "", *(f", num_stages={n}" for n in (1, 2, 5)), ", loop_unroll_factor=2")
        forms = ["counted", "counted", "backwards", "offset", "early", "causal", "nested", "while", "late"]
        form = w.pick(f"{name} form", 0.6, "strided", *forms)
        span, starts = f"0, {end}, {size}", [f"{k} = {i}"]
        if form == "counted":
            span, starts = trips, [f"{k} = {i} * {size}"]
        elif form == "backwards":
            span, starts = f"{trips} - 1, -1, -1", [f"{k} = {i} * {size}"]
            axis = replace(axis, first=f"(({trips} - 1) * {size})", step=-size)
        elif form == "offset":
            span, starts = f"-5, 2 * {trips} - 5, 2", [f"{k} = ({i} + 5) // 2 * {size}"]
        elif form == "early":
            first = w.number(f"{name}_from", -16)
            span, axis = f"{first}, {end}, {size}", replace(axis, low=-16, high=high + size, first=first)
        elif form == "causal":
            span = f"0, tl.minimum({end}, (pm + z) * {2 * size}), {w.number(name + '_step', size)}"
        elif form == "late":
            span, axis = f"pm * {size}, {end}, {size}", replace(axis, first=f"(pm * {size})")
        elif form == "while":
            return axis, [f"{k} = 0", f"while {k} < {end}:"], [], [f"{k} += {size}"]
        elif form == "nested":
            inner = w.number(f"{name}_inner", 3)
            heads = [f"for {i}o in range(tl.cdiv({trips}, 3)):", f"for {i} in tl.range({inner}{more}):"]
            return replace(axis, high=high + 2 * size), [f"{k} = 0", *heads], [], [f"{k} += {size}"]
        return axis, [f"for {i} in tl.range({span}{more}):"], starts, []

    def dot(self, name, left, right, total):
        out = ", out_dtype=tl.int32" * (self.sum_type == "int32")
        if total and self.w.maybe(f"{name} adds afterwards", 0.3):
            return f"{total} + tl.dot({left}, {right}{out})"
        return f"tl.dot({left}, {right}{', ' + total if total else ''}{out})"

    def write_loop(self, name):
        """Returns the names of the tiles, beside `acc`, that the loop leaves to be stored."""
        w, outside = self.w, self.w.depth
        dtype = self.dtype if self.dtype == "int8" else w.pick(f"{name} type", 0.1, self.dtype, *FLOATS)
        sizes = [64, 64, 64, *[128] * (dtype != "float32"), *[16, 48] * ("8" not in dtype)]
        size = w.pick(f"{name} depth", 0.6, 32, *sizes)
        if self.is_alone and name == "l0":
            size = self.fill_processor(size, dtype)
        kinds = ["attention"] * 7 + ["shared", "summed", "fixed", "converted", "recurrent", "prefetched"]
        kind = w.pick(f"{name} kind", 0.55, "plain", *kinds * (not self.is_large), "summed")
        walk, heads, starts, ends = self.plan_walk(name, size)
        left = {}
        if kind == "shared":
            left[f"{name}_twin"] = self.height, self.width
        elif kind in ("attention", "summed"):
            left[f"{name}_total"] = (self.height,)
        w.emit(*(f"{it} = tl.full({shape}, 0, tl.{self.sum_type})" for it, shape in left.items()))
        if around := w.pick(f"{name} stands in", 0.15, None, "if tile % 2 == 0:", *["repeats"] * (kind != "recurrent")):
            repeats = w.pick(f"{name} repeats", 0.3, 2, 0, 1, 3)
            w.enter(f"for {name}_r in range({w.number(name + '_R', repeats)}):" if around == "repeats" else around)
        write = {"attention": self.attention, "recurrent": self.recurrence}.get(kind, self.product)
        if (
            kind == "plain"
            and dtype in FORMATS
            and size % 32 == 0
            and walk.low == 0
            and w.maybe(f"{name} is scaled", 0.4)
        ):
            write = self.scaled_product
        moving, loads, work = write(name, kind, dtype, walk)
        effect = self.plan_effect(name, walk)

        for head in heads:
            w.enter(head) if head.endswith(":") else w.emit(head)
        w.emit(*starts)
        body, test = w.depth, w.pick(f"{name} test", 0.5, f"if ({walk.start} & 64) == 0:", f"if {walk.start} != m0:")
        branch = w.pick(f"{name} branch", 0.15, None, "all", "work", "load", "effect")
        if branch == "all":
            w.enter(test)
        w.emit(*loads)
        if branch == "load" and loads[-1].startswith(f"{name}_y"):
            other = self.operand(f"{name}_else", moving[-1].dtype, replace(walk, first=""), self.columns)
            w.emit(test, f"    {name}_y = {other.load()}")
        if branch == "work":
            w.enter(test)
        for step in work:
            step() if callable(step) else w.emit(step)
        if branch == "effect" and effect:
            w.enter(test)
        if effect:
            effect()
        w.depth = body
        for matrix in moving:
            matrix.advance()
        w.emit(*ends)
        w.depth = outside
        return left

    def fill_processor(self, size, dtype):
        """Asks for stages that take more than half of shared memory, and returns the depth of one."""
        while (stages := HALF_SHARED // ((self.height + self.width) * size * numpy_type(dtype).itemsize) + 1) > 8:
            size *= 2
        self.options["num_stages"] = max(stages, 2)
        return size

    def product(self, name, kind, dtype, walk):
        """Returns the matrices that move with the loop, the lines that load, and the steps that multiply."""
        w, x, y = self.w, f"{name}_x", f"{name}_y"
        stored = "int8" if kind == "converted" and dtype in ("float16", "bfloat16") else dtype
        axes = self.rows, Axis.whole(walk.size) if kind == "fixed" else walk
        if self.overwrites and not self.overwritten and w.depth == self.tile_depth:
            a = self.overwritten = Matrix(
                w, f"{name}_a", dtype, axes, "z", self.batches, private=True, spell=["clipped"]
            )
        else:
            a = self.operand(f"{name}_a", dtype, *axes)
        b = self.operand(f"{name}_b", stored, walk, self.columns)
        moving, loads = [a, b], [f"{x} = {a.load()}", f"{y} = {b.load()}"]
        if kind == "fixed":
            w.emit(loads.pop(0))
        if kind == "converted":
            x = w.pick(f"{name} keeps its left", 0.6, f"({x}.to(tl.float32) + 1).to(tl.{dtype})", x)
            y = f"{y}.to(tl.{dtype})"
        work = [f"acc = {self.dot(name, x, y, 'acc')}"]
        if kind == "prefetched":
            w.emit(f"{x}_last = {self.operand(f'{name}_first', dtype, self.rows, Axis.whole(walk.size)).load()}")
            work = [f"acc = {self.dot(name, x + '_last', y, 'acc')}", f"{x}_last = {x}"]
        if kind == "summed":
            work.append(f"{name}_total += tl.sum({x}.to(tl.{self.sum_type}), 1)")
        if kind == "shared":
            moving.insert(0, self.operand(f"{name}_c", dtype, walk, self.columns))
            work.append(f"{name}_twin = {self.dot(name + ' twin', x, moving[0].load(), name + '_twin')}")
        return moving, loads, work

    def codes(self, name, dtype, choices, *axes):
        """A matrix that holds only `choices`, or zeros where it is masked."""
        self.w.settled |= {f"{name} other"}
        matrix = Matrix(self.w, name, dtype, axes, "z", self.batches)
        self.w.arrays[name] = dtype, random.Random(name).choices(choices, k=self.w.arrays[name][1])
        return matrix

    def scaled_product(self, name, kind, dtype, walk):
        w, moving, loads, arguments = self.w, [], [], []
        block = w.pick(f"{name} block", 0.5, 32, 32, 16)
        for side, across in (("left", self.rows), ("right", self.columns)):
            it = f"{name}_{side}"
            is_packed = w.maybe(f"{it} is packed", 0.5 if side == "left" else 0.7)
            axes = (across, coarser(walk, 2) if is_packed else walk)[:: 1 if side == "left" else -1]
            moving.append(self.codes(it, "uint8", E2M1_PAIRS, *axes) if is_packed else self.operand(it, dtype, *axes))
            loads.append(f"{it}_data = {moving[-1].load()}")
            scales = None
            if w.maybe(f"{it} has scales", 0.8 if is_packed or "8" in dtype else 0.1):
                stored = ("uint8", [127, 128]) if block == 32 else ("float8e4nv", [0, 1, 2, 3])
                moving.append(self.codes(f"{it}_s", *stored, across, coarser(walk, block)))
                loads.append(f"{it}_scales = {moving[-1].load()}")
                # A masked e8m0 would be a tiny fraction.
                scales = f"tl.maximum({it}_scales, 127).to(tl.uint8)" if block == 32 else f"{it}_scales"
            arguments.append(f"{it}_data, {scales}, '{'e2m1' if is_packed else FORMATS[dtype]}'")
        return moving, loads, [f"acc = tl.dot_scaled({', '.join(arguments)}, acc)"]

    def attention(self, name, kind, dtype, walk):
        """The sum changes sign where the running maximum grows, as softmax's is scaled there."""
        w, head = self.w, Axis.whole(self.w.pick(f"{name} head", 0.6, 32, 64, 64, 128, 96))
        q, keys = self.operand(f"{name}_q", dtype, self.rows, head), self.operand(f"{name}_t", dtype, head, walk)
        values = self.operand(f"{name}_v", dtype, walk, self.columns)
        x, y, s, top, p, gain = (f"{name}_{it}" for it in ("x", "y", "s", "top", "p", "gain"))
        w.emit(f"{top} = tl.full(({self.height},), -99, tl.{self.sum_type})")
        loads, late = [f"{x} = {q.load()}", f"{name}_u = {keys.load()}"], [f"{y} = {values.load()}"]
        if head.size == self.width and w.maybe(f"{name} has keys for values", 0.3):
            late = [f"{y} = tl.trans({name}_u)"]
        if not w.maybe(f"{name} reloads", 0.1):
            w.emit(loads.pop(0))
        if not w.maybe(f"{name} loads late", 0.6):
            loads, late = loads + late, []
        work = [f"{s} = {self.dot(name, x, name + '_u', None)}"]
        if w.maybe(f"{name} is causal", 0.3):
            rows, columns = f"tl.arange(0, {self.height})[:, None]", f"tl.arange(0, {walk.size})[None, :]"
            work.append(f"{s} = tl.where(m0 + {rows} >= {walk.start} + {columns}, {s}, -50)")
        work += [
            f"{top}_new = tl.maximum({top}, tl.max({s}, 1))",
            f"{gain} = tl.where({top}_new > {top}, -1, 1).to(tl.{self.sum_type})",
            f"{p} = wrap({s} - {top}_new[:, None]).to(tl.{self.sum_type})",
        ]
        rest = [f"{name}_total = {name}_total * {gain} + tl.sum({p}, 1)", f"{top} = {top}_new"]
        scaled = w.pick(f"{name} scales", 0.2, f"acc * {gain}[:, None]", "acc", f"acc + {gain}[:, None]")
        second = [*late, f"acc = {self.dot(name + ' second', f'{p}.to(tl.{dtype})', y, scaled)}"]
        if w.maybe(f"{name} reads its sum", 0.1):
            rest.append(f"{name}_total += tl.max(acc, 1)")
        return [keys, values], loads, work + w.pick(f"{name} order", 0.5, rest + second, second + rest)

    def recurrence(self, name, kind, dtype, walk):
        """Each trip stores what the next one loads, in the program's own rows."""
        w, x, y = self.w, f"{name}_x", f"{name}_y"
        room = replace(walk, bound=str(walk.high), extent=walk.high)
        rows = Axis.whole(self.height)
        a = Matrix(w, f"{name}_a", dtype, (rows, room), "tile", self.tiles, private=True, spell=["clipped"])
        ahead = replace(room, start=f"({walk.start} + {walk.step})", first=f"({walk.first} + {walk.step})", low=-1)
        c = Matrix(w, f"{name}_c", dtype, (rows, ahead), "tile", self.tiles, private=True, twin=a)
        b = self.operand(f"{name}_b", dtype, walk, self.columns)
        value = f"wrap({x}.to(tl.float32) + 3).to(tl.float32).to(tl.{dtype})"
        work = [f"acc = {self.dot(name, x, y, 'acc')}", lambda: c.store(value), "tl.debug_barrier()"]
        return [a, c, b], [f"{x} = {a.load()}", f"{y} = {b.load()}"], work

    def plan_effect(self, name, walk):
        """What emits the loop's store or atomic, if it has one."""
        w, axes = self.w, (self.rows, self.columns)
        effect = w.pick(f"{name} effect", 0.25, None, "trace", "trace", "latest", "atomic", "count")
        if effect == "count":
            w.table(f"{name}_count", [0, 0, 0])
            return lambda: w.emit(f"tl.atomic_add({name}_count + z, 1, sem='relaxed')")
        if effect == "atomic":
            out = self.output(f"{name}_out", self.sum_type, axes, which="0", count=1, spell=POINTERS)
            return lambda: out.add("acc")
        if not effect:
            return None
        dtype = w.pick(f"{name} effect type", 0.5, self.sum_type, self.dtype)
        if effect == "latest":
            out = self.output(f"{name}_out", dtype, axes)
            return lambda: out.store(narrow("acc", dtype))
        trips = (walk.high - walk.low) // walk.size + 1
        which = f"(z * {trips} + ({walk.start} + {-walk.low}) // {walk.size})"
        options = {"which": which, "count": self.batches * trips}
        return lambda: self.output(f"{name}_out", dtype, axes, **options).store(narrow("acc", dtype))

    def write_result(self, left):
        w, axes = self.w, [self.rows, self.columns]
        for name, shape in (it for tiles in left for it in tiles.items()):
            if len(shape) == 2:
                self.output(f"{name}_out", self.sum_type, axes).store(name)
            elif w.maybe(f"{name} is stored", 0.5):
                w.arrays[f"{name}_out"], w.arguments[f"{name}_out"] = (
                    (self.sum_type, self.tiles * shape[0]),
                    f"{name}_out",
                )
                lane = f"tl.arange(0, {shape[0]})"
                mask = w.pick(f"{name} mask", 0.7, None, f"m0 + {lane} < {self.rows.bound}")
                w.emit(f"tl.store({name}_out + tile * {shape[0]} + {lane}, {name}, {mask})")
            else:
                w.emit(f"acc += {name}[:, None]")
        ends = ["tl.maximum(acc, 0)", "acc + tl.max(acc, 0)[None, :]", "acc - tl.max(acc, 1)[:, None]"]
        ends += ["tl.cumsum(acc, 0, reverse=True)", *["tl.trans(acc)"] * (self.height == self.width)]
        if not self.is_large and self.width % 32 == 0 and w.maybe("ends with a product", 0.15):
            weights = self.operand("weights", self.dtype, Axis.whole(self.width), self.columns).load()
            w.emit(f"acc = {self.dot('last', f'wrap(acc).to(tl.float32).to(tl.{self.dtype})', weights, None)}")
        w.emit(f"result = {w.pick('epilogue', 0.2, 'acc', *ends)}")
        for i, axis in enumerate(axes):
            if more := w.pick(f"result's bound {i}", 0.06, 0, 16, 1):
                axes[i] = replace(axis, bound=f"({axis.bound} + {more})", extent=axis.extent + more)
            elif w.maybe(f"result's start {i}", 0.05):
                axes[i] = replace(axis, start=f"({axis.start} - 16)", low=axis.low - 16)
        for name in ["out", "again"][: w.pick("outputs", 0.2, 1, 2)]:
            dtype = w.pick(f"{name} type", 0.6, self.sum_type, self.dtype, self.dtype, "float16", "bfloat16")
            how = w.pick(f"{name} how", 0.15, "store", "update", "atomic")
            if how == "atomic":
                self.output(name, self.sum_type, axes, which="0", count=1, spell=POINTERS).add("result")
            elif how == "update":
                old = self.output(f"{name}_old", dtype, axes, spell=["clipped"])
                w.emit(f"{name}_sum = result + {old.load()}.to(tl.float32).to(tl.{self.sum_type})")
                new = Matrix(w, name, dtype, axes, "z", self.batches, private=True, twin=old)
                new.store(narrow(f"{name}_sum", dtype))
            else:
                self.output(name, dtype, axes).store(narrow("result", dtype))
        if a := self.overwritten:
            columns = replace(self.columns, bound=a.axes[1].bound, extent=a.axes[1].extent)
            over = Matrix(w, "over", a.dtype, (self.rows, columns), "z", self.batches, private=True, twin=a)
            over.store(narrow("result", a.dtype))


@dataclass(frozen=True)
class Products:
    seed: int
    settled: frozenset = frozenset()

    @classmethod
    def of(cls, seed):
        return cls(seed)

    def launch(self):
        w = Draft(self.seed, self.settled)
        kernel = Kernel(w)
        source = PRELUDE + f"\n@jit\ndef kernel({', '.join(w.arguments)}):\n" + "\n".join(w.lines) + "\n"
        return Launch(source, kernel.grid, w.arrays, w.arguments, kernel.options, largest=2)

    def simpler(self):
        """Many choices made plain at once, and then ever fewer."""
        w = Draft(self.seed, self.settled)
        Kernel(w)
        names = list(dict.fromkeys(w.unusual))
        size = len(names)
        while size:
            yield from (
                replace(self, settled=self.settled | set(names[i : i + size])) for i in range(0, len(names), size)
            )
            size //= 2
