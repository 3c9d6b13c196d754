"""Lays a matrix out in memory, and spells a kernel's accesses to its blocks in one of many ways."""

import random
import re
from dataclasses import dataclass, field

from launches import AddressOf, Described, numpy_type


def round_up(number, unit):
    return -(-number // unit) * unit


@dataclass
class Draft:
    """A kernel being written. Each choice has a name, and follows from that and the seed unless it is `settled`."""

    seed: int
    settled: frozenset
    unusual: list = field(default_factory=list)  # The choices that did not come out plain.
    favoured: dict = field(default_factory=dict)  # The likely outcomes of the choices that match each pattern.
    lines: list = field(default_factory=list)
    arrays: dict = field(default_factory=dict)
    arguments: dict = field(default_factory=dict)
    depth: int = 1

    def pick(self, name, odds, plain, *others):
        """Small odds are scaled for the whole kernel, so that some kernels are tame and others wild."""
        rng = random.Random(f"{self.seed} {name}")
        odds *= random.Random(self.seed).choice([0.3, 0.7, 1.5]) if odds < 0.5 else 1
        for pattern, outcomes in self.favoured.items():
            likely = [it for it in outcomes if it in (plain, *others)] if re.fullmatch(pattern, name) else []
            if likely and rng.random() < 0.85:
                odds, others = 1, likely
        if name in self.settled or not others or rng.random() >= odds:
            return plain
        self.unusual.append(name)
        return rng.choice(others)

    def maybe(self, name, odds):
        return self.pick(name, odds, False, True)

    def emit(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    def enter(self, line):
        self.emit(line)
        self.depth += 1

    def table(self, name, values):
        self.arrays[name], self.arguments[name] = ("int32", list(values)), name
        return name

    def number(self, name, value, loaded=0.05):
        """`value` as an argument, as a literal, or from memory."""
        if loaded and self.maybe(f"{name} is loaded", loaded):
            unit = 16 if value % 16 == 0 else 1
            return f"(tl.load({self.table(name + '_at', [value // unit])}) * {unit})"
        if not self.maybe(f"{name} is an argument", 0.7):
            return f"({value})" if value < 0 else str(value)
        self.arguments[name] = value
        return name


@dataclass(frozen=True)
class Axis:
    """Blocks of `size` start at `start`, and stay within `low` and `high`. The text `bound` is at most `extent`.

    Where a loop walks the axis, `start` is `first` in its first trip, and then moves by `step`.
    """

    size: int
    start: str
    bound: str
    extent: int
    low: int
    high: int
    first: str = ""
    step: int = 0

    @classmethod
    def whole(cls, size):
        return cls(size, "0", str(size), size, 0, size)


SPELLINGS = ["recomputed"] * 3 + ["advanced"] * 5 + ["block"] * 2 + ["host", "host", "descriptor", "descriptor"]
WRAPS = {
    "modulo": "({0} % {1})",
    "masked modulo": "({0} % {1})",
    "minimum": "tl.minimum({0}, {1} - 1)",
    "where": "tl.where({0} < {1}, {0}, 0)",
}
ENDS = ["{at} < {end}", "{end} > {at}", "{at} <= {end} - 1", "~({at} >= {end})", "{lane} < {end} - {start}"]


class Matrix:
    """`count` matrices, of which the text `which` picks one. Making it emits what has to stand before the loop.

    The elements of a `private` matrix are distinct, and a block reaches only its own. A `twin` gives its layout and
    its array. The matrix lies in the array `within` if there is one: a private one after what is there, else over it.
    """

    def __init__(self, w, name, dtype, axes, which="0", count=1, *, private=False, twin=None, within=None, spell=None):
        self.w, self.name, self.dtype, self.axes, self.which, self.private = w, name, dtype, axes, which, private
        self.unit = 16 // numpy_type(dtype).itemsize
        self.spelling = self.pick("spelling", 0.9, "recomputed", *(spell or SPELLINGS))
        self.turned = twin.turned if twin else self.pick("turned", 0.2 if private else 0.5, False, True)
        if self.is_described and (within or axes[not self.turned].size % self.unit):
            self.spelling = "recomputed" if axes[not self.turned].size % self.unit else "descriptor"
        self.is_clipped = bool(twin) or spell == ["clipped"]
        if self.spelling == "clipped" or (twin and self.is_described):
            self.spelling = "advanced"
        self.guards = [self.choose_guard(i) for i in range(2)]
        self.floors = [self.choose_floor(i) for i in range(2)]
        if twin:
            self.array, self.offset, self.steps, self.apart = twin.array, twin.offset, twin.steps, twin.apart
        else:
            self.lay_out(count, within or name)
        self.declare(count, twin if twin and self.pick("same argument", 0.3, False, True) else None)
        self.prepare()

    def pick(self, what, *choices):
        return self.w.pick(f"{self.name} {what}", *choices)

    @property
    def is_described(self):
        return self.spelling in ("host", "descriptor")

    def choose_guard(self, i):
        """What keeps an index below the axis's bound."""
        axis = self.axes[i]
        if self.is_described or self.is_clipped:
            return "mask"
        others = ["none"]
        if self.spelling != "block" and not self.private and axis.extent:
            others += [*WRAPS, "modulo", "gather"] if not axis.step else []
            others += ["modulo", "gather"] if axis.step and self.spelling == "recomputed" else []
        if axis.bound == str(axis.high) and self.pick(f"needless mask {i}", 0.3, True, False):
            return "none"
        return self.pick(f"guard {i}", 0.2 if self.private or axis.step else 0.5, "mask", *others)

    def choose_floor(self, i):
        """The text of the mask's lower bound, if it has one. It is not negative."""
        if self.is_described or self.spelling == "block":
            return "0" if self.guards[i] == "mask" else None
        if self.is_clipped:
            return "0" if self.axes[i].low < 0 else None
        floor = self.pick(f"floor {i}", 0.6 if self.axes[i].low < 0 else 0.05, None, 0, 0, 16, 5)
        return floor if floor is None else self.w.number(f"{self.name}_floor{i}", floor, 0.3)

    def lay_out(self, count, array):
        lows = [0 if floor else min(axis.low, 0) for axis, floor in zip(self.axes, self.floors, strict=True)]
        highs = [max(a.extent, a.high * (guard == "none"), 1) for a, guard in zip(self.axes, self.guards, strict=True)]
        inner, outer = int(not self.turned), int(self.turned)
        step = 1 if self.is_described else self.pick("step", 0.03, 1, 2, -1, *[0] * (not self.private))
        width = (highs[inner] - lows[inner]) * max(abs(step), 1)
        pitch = round_up(width, 16)
        others = [pitch + self.unit, pitch + self.unit, round_up(width, self.unit), pitch + 64]
        if not self.is_described:
            others += [width, pitch + 1]
        if self.spelling != "host":
            others += [-pitch] + [0, 16] * (not self.private)
        splits_sectors = self.pick("pitch ends inside a sector", 0.02, False, True)
        pitch = pitch + self.unit if splits_sectors else self.pick("pitch", 0.3, pitch, *others)
        self.steps = [step, pitch] if self.turned else [pitch, step]
        self.apart = round_up(max(abs(pitch), width) * (highs[outer] - lows[outer]), 16)
        if not self.private and self.spelling != "host":
            self.apart *= self.pick("batch", 0.2, 1, 0, -1)
        spans = zip([*self.steps, self.apart], [*lows, 0], [*highs, count], strict=True)
        ends = [(stride * low, stride * (high - 1)) for stride, low, high in spans]
        used = self.w.arrays.get(array, (None, 0))[1]
        self.offset = round_up(used * self.private - sum(map(min, ends)), 16)
        if self.spelling != "host":
            self.offset += self.pick("offset", 0.15, 0, 16, 64, self.unit, self.unit if self.is_described else 1)
        self.array = array
        self.w.arrays[array] = self.dtype, max(used, self.offset + sum(map(max, ends)) + 1)

    def in_memory_order(self, pair):
        return list(pair)[:: -1 if self.turned else 1]

    def declare(self, count, same):
        w, name = self.w, self.name
        self.block = self.in_memory_order(axis.size for axis in self.axes)
        self.is_stacked = self.is_described and (count > 1 and self.spelling == "host")
        if self.spelling == "host":
            lead = int(self.is_stacked)
            shape = [count] * lead + self.in_memory_order(axis.extent for axis in self.axes)
            strides = [self.apart] * lead + self.in_memory_order(self.steps)
            w.arguments[name] = Described(self.array, shape, strides, [1] * lead + self.block)
            return
        self.root = same.root if same else name
        if not same and self.pick("address", 0.2 if self.is_described else 0.02, False, True):
            w.arguments[f"{name}_address"] = AddressOf(self.array)
            w.emit(f"{name} = tl.multiple_of(tl.load({name}_address).to(tl.pointer_type(tl.{self.dtype})), 16)")
        elif not same:
            w.arguments[name] = self.array
        self.base = self.root + (f" + {w.number(name + '_offset', self.offset)}" if self.offset else "")
        if count > 1:
            apart = w.number(f"{name}_apart", self.apart)
            self.base += self.pick(
                "heads",
                0.3,
                f" + {self.which} * {apart}",
                f" + tl.cast({self.which}, tl.int64) * {apart}",
                f" + {self.which} // 2 * (2 * {apart}) + {self.which} % 2 * {apart}",
            )
        # TMA takes no negative pitch, and the launch can check only one that does not come from memory.
        loaded = 0.3 * (min(self.steps) >= 0) if self.is_described else 0.03
        self.strides = [
            "1" if step == 1 and self.is_described else w.number(f"{name}_stride{i}", step, loaded * (step != 1))
            for i, step in enumerate(self.steps)
        ]

    def lane(self, i):
        return f"tl.arange(0, {self.axes[i].size})"

    def pointers(self, starts):
        terms = []
        for i, (axis, guard, start) in enumerate(zip(self.axes, self.guards, starts, strict=True)):
            at = f"({start} + {self.lane(i)})"
            if guard == "gather":
                rng = random.Random(self.name)
                rows = [rng.randrange(axis.extent) for _ in range(axis.low, max(axis.high, axis.low + 1))]
                at = f"tl.load({self.w.table(f'{self.name}_rows{i}', rows)} + {-axis.low} + {at})"
            at = WRAPS.get(guard, "{0}").format(at, axis.bound) + self.pick("wide", 0.2, "", ".to(tl.int64)")
            terms.append(f"{at}[{'None, :' if i else ':, None'}] * {self.strides[i]}")
        form = self.pick("sum", 0.5, "{0} + {1} + {2}", "{0} + ({1} + {2})", "{0} + {2} + {1}")
        return form.format(self.base, *terms)

    def mask(self):
        tests = []
        for i, axis in enumerate(self.axes):
            lane = f"{self.lane(i)}[{'None, :' if i else ':, None'}]"
            at = f"({axis.start} + {lane})"
            if self.guards[i] in ("mask", "masked modulo"):
                form = self.pick(f"end {i}", 0.5, *ENDS)
                tests.append(form.format(at=at, lane=lane, end=axis.bound, start=axis.start))
            if self.floors[i]:
                tests.append(self.pick(f"start {i}", 0.5, "{0} >= {1}", "{1} - 1 < {0}").format(at, self.floors[i]))
        tests += self.pick("condition", 0.08, [], ["pm != 1"], [f"({self.axes[1].start} & 64) == 0"], ["z < 1"])
        return " & ".join(f"({test})" for test in tests) or None

    def block_pointer(self, starts):
        bounds, sizes = ", ".join(axis.bound for axis in self.axes), tuple(axis.size for axis in self.axes)
        strides, order = ", ".join(self.strides), (0, 1) if self.turned else (1, 0)
        return f"tl.make_block_ptr({self.base}, ({bounds}), ({strides}), ({', '.join(starts)}), {sizes}, {order})"

    def descriptor(self):
        bounds = ", ".join(self.in_memory_order(axis.bound for axis in self.axes))
        strides = ", ".join(self.in_memory_order(self.strides))
        return f"tl.make_tensor_descriptor({self.base}, [{bounds}], [{strides}], {self.block})"

    def prepare(self):
        firsts = [axis.first or axis.start for axis in self.axes]
        self.is_kept = self.spelling == "advanced" or self.pick("kept", 0.7, False, True)
        self.is_kept &= self.spelling not in ("recomputed", "host")
        if self.is_kept:
            self.w.emit(f"{self.name}_kept = {self.make(firsts)}")

    def make(self, starts):
        if self.is_described:
            return self.name if self.spelling == "host" else self.descriptor()
        return self.block_pointer(starts) if self.spelling == "block" else self.pointers(starts)

    def place(self):
        return f"{self.name}_kept" if self.is_kept else self.make([axis.start for axis in self.axes])

    def corner(self):
        return f"[{', '.join([self.which] * self.is_stacked + self.in_memory_order(a.start for a in self.axes))}]"

    def checked(self):
        return tuple(i for i in range(2) if self.guards[i] == "mask")

    def load(self):
        if self.is_described:
            text = f"{self.place()}.load({self.corner()})"
            text = f"tl.reshape({text}, {self.block})" if self.is_stacked else text
            return f"tl.trans({text})" if self.turned else text
        if self.spelling == "block":
            padding = ", padding_option='zero'" if self.checked() else ""
            return f"tl.load({self.place()}, boundary_check={self.checked()}{padding})"
        mask, other = self.mask(), self.pick("other", 0.06, 0, 1, -2)
        other = other if self.dtype.startswith("int") else float(other)
        return f"tl.load({self.place()}, {mask}, {other})" if mask else f"tl.load({self.place()})"

    def store(self, value):
        if self.is_described:
            value = f"tl.trans({value})" if self.turned else value
            value = f"tl.reshape({value}, {[1, *self.block]})" if self.is_stacked else value
            self.w.emit(f"{self.place()}.store({self.corner()}, {value})")
        elif self.spelling == "block":
            self.w.emit(f"tl.store({self.place()}, {value}, boundary_check={self.checked()})")
        else:
            self.w.emit(f"tl.store({self.place()}, {value}, {self.mask()})")

    def add(self, value):
        self.w.emit(f"tl.atomic_add({self.place()}, {value}, {self.mask()}, sem='relaxed')")

    def advance(self):
        steps, kept = tuple(axis.step for axis in self.axes), f"{self.name}_kept"
        if self.is_kept and any(steps) and self.spelling == "block":
            self.w.emit(f"{kept} = tl.advance({kept}, {steps})")
        elif self.is_kept and any(steps) and self.spelling == "advanced":
            self.w.emit(f"{kept} += {sum(steps)} * {self.strides[bool(steps[1])]}")
