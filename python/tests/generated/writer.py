"""Writes a valid kernel from a tree of seeds, one seed for each statement.

Any tree gives a valid kernel, so a failure shrinks by dropping nodes. A statement picks its operands by hashing, which
keeps most picks the same when others go. Each variable has a bound on its magnitude, and is wrapped into a small range
before it could leave the whole numbers that its type holds exactly.
"""

import math
import random
from dataclasses import dataclass, field, replace

# The magnitude up to which each type is taken to be exact.
LIMITS = {"int8": 127, "int16": 2**15 - 1, "float16": 2048, "bfloat16": 256, "float8e4nv": 16, "float8e5": 8}
LIMITS |= dict.fromkeys(["int32", "int64", "float32", "float64"], 2**24)
ARITHMETIC = [name for name in LIMITS if not name.startswith("float8")]
SMALL = 4  # Inputs, and wrapped values, are at most this large.
INPUT_SIZE = 1 << 18
MOST_ELEMENTS = 1 << 13
MOST_TRIPS = 5

PRELUDE = """
@jit
def wrap(x):
    return (x.to(tl.int32) & 7) - 4

@jit
def then(gain_a, shift_a, gain_b, shift_b):
    return gain_a * gain_b, shift_a * gain_b + shift_b
"""


@dataclass(frozen=True)
class Node:
    seed: int
    children: tuple = ()


def grow(rng, count, depth=0):
    nodes = []
    for _ in range(count):
        nested = depth < 2 and rng.random() < 0.25
        nodes.append(Node(rng.getrandbits(32), grow(rng, rng.randint(1, 3), depth + 1) if nested else ()))
    return tuple(nodes)


def smaller(nodes):
    """Each tree with one node dropped, or replaced by its children."""
    for i, node in enumerate(nodes):
        yield nodes[:i] + nodes[i + 1 :]
        if node.children:
            yield nodes[:i] + node.children + nodes[i + 1 :]
            for children in smaller(node.children):
                yield (*nodes[:i], replace(node, children=children), *nodes[i + 1 :])


@dataclass(frozen=True)
class Value:
    text: str
    shape: tuple
    dtype: str
    bound: int

    @property
    def size(self):
        return math.prod(self.shape)

    def to(self, dtype, limit=None):
        """The value as `dtype`, wrapped if it may be larger than `limit` or than the type holds."""
        text, source, bound = self.text, self.dtype, self.bound
        if bound > min(limit or math.inf, LIMITS[dtype]):
            text, source, bound = f"wrap({text}{'' if source in ARITHMETIC else '.to(tl.float32)'})", "int32", SMALL
        if source != dtype and not (source in ARITHMETIC and dtype in ARITHMETIC):
            text += ".to(tl.float32)"
        return Value(text if source == dtype else f"{text}.to(tl.{dtype})", self.shape, dtype, bound)


def coordinate(shape, axis):
    index = ", ".join(":" if i == axis else "None" for i in range(len(shape)))
    return f"tl.arange(0, {shape[axis]})" + (f"[{index}]" if len(shape) > 1 else "")


@dataclass
class Writer:
    """`extents` are those that the kernel's tiles are made of. Few of them make tiles fit one another."""

    extents: list
    programs: int
    lines: list = field(default_factory=list)
    scope: list = field(default_factory=list)
    used: set = field(default_factory=set)
    indices: list = field(default_factory=list)
    scalars: dict = field(default_factory=dict)
    arrays: dict = field(default_factory=dict)  # The elements that each array needs, by name.
    depth: int = 1
    rng: random.Random = None
    node: Node = None

    def source(self):
        head = f"\n@jit\ndef kernel({', '.join([*self.arrays, *self.scalars])}):\n    pid = tl.program_id(0)\n"
        return PRELUDE + head + "\n".join(self.lines) + "\n"

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def name(self, prefix):
        return f"{prefix}{self.rng.getrandbits(32):x}"

    def bind(self, value):
        named = replace(value, text=self.name("v"))
        self.emit(f"{named.text} = {value.text}")
        self.scope.append(named)
        return named

    def number(self, value, constant=0.5):
        """`value` as a literal, or as an argument that the compiler knows little about."""
        if self.rng.random() < constant:
            return f"({value})" if value < 0 else str(value)
        name = self.name("n")
        self.scalars[name] = value
        return name

    def shape(self, rank=None):
        rank = self.rng.choice([1, 2, 2, 2, 3]) if rank is None else rank
        shape = [self.rng.choice(self.extents) for _ in range(rank)]
        if rank == 1:
            shape[0] *= self.rng.choice([1, 1, 4, 16])
        while math.prod(shape) > MOST_ELEMENTS:
            shape[shape.index(max(shape))] = self.rng.choice([1, 2, 3, 4, 8])
        return tuple(shape)

    def pick(self, accepts=lambda value: value.shape, shape=None, dtype=None):
        """A variable that `accepts` takes, or else a new load."""
        salt = self.rng.random()
        found = [value for value in self.scope if accepts(value) and shape in (None, value.shape)]
        if not found or salt < 0.15:
            return self.load(self.shape() if shape is None else shape, dtype)
        # Values that nothing uses yet come first, which makes chains.
        value = max(found, key=lambda it: random.Random(f"{salt}{it.text}").random() + (it.text not in self.used))
        self.used.add(value.text)
        return value

    def of_shape(self, shape, dtype=None):
        return self.pick(lambda value: True, shape, dtype)

    def of_rank(self, rank):
        found = any(len(value.shape) == rank for value in self.scope)
        value = self.pick(lambda value: len(value.shape) == rank) if found else None
        return value if value and len(value.shape) == rank else self.load(self.shape(rank))

    def offsets(self, shape, reads):
        """The text of a strided view's offsets, and the lowest and highest of them."""
        rng = self.rng
        order = list(range(len(shape)))[::-1]
        if rng.random() < 0.35:
            rng.shuffle(order)
        terms, low, high, stride = [], 0, 0, rng.choice([1] * 9 + [2])
        for axis in order:
            step = stride * rng.choice([1] * 12 + [-1] + [0] * reads)
            terms.append(f"{coordinate(shape, axis)} * {self.number(step)}")
            low, high = low + min(step, 0) * (shape[axis] - 1), high + max(step, 0) * (shape[axis] - 1)
            stride *= shape[axis]
            stride = rng.choice([stride, stride, -(-stride // 16) * 16, -(-stride // 16) * 16, stride + 1])
        return " + ".join(terms) or "0", low, high

    def mask(self, shape):
        tests = []
        for axis, extent in enumerate(shape):
            if self.rng.random() < 0.3:
                edge = self.rng.choice([self.rng.randint(0, extent), extent // 16 * 16, extent])
                operator = self.rng.choice(["<", "<", "<", ">=", "<=", "!="])
                tests.append(f"({coordinate(shape, axis)} {operator} {self.number(edge, 0.2)})")
        return " & ".join(tests)

    def load(self, shape, dtype=None):
        dtype = dtype or self.rng.choice(list(LIMITS))
        self.arrays[f"in_{dtype}"] = INPUT_SIZE
        offsets, low, _ = self.offsets(shape, reads=True)
        start = -(low // 16) * 16 + self.rng.choice([0, 0, 0, 0, 16, 48, 1, 4])
        pointer = f"in_{dtype} + {self.number(start)} + pid * 32"
        for index in self.indices:
            pointer += f" + {index} * {self.rng.choice([16, 64, 64, 256, 3])}"
        mask = self.mask(shape)
        other = self.rng.choice(["", ", other=0.0", ", other=2.0"])
        masked = f", {mask}{other}" if mask else ""
        return self.bind(Value(f"tl.load({pointer} + ({offsets}){masked})", shape, dtype, SMALL))

    def reserve(self, array, size, private=True):
        """The text of a pointer to `size` more elements, for each program or for all."""
        start, size = self.arrays.get(array, 0), -(-size // 16) * 16
        self.arrays[array] = start + size * (self.programs if private else 1)
        return f"{array} + {start}" + (f" + pid * {size}" if private else "")

    def store(self, value):
        offsets, low, high = self.offsets(value.shape, reads=False)
        start = -(low // 16) * 16 + self.rng.choice([0, 0, 0, 1])
        pointer = self.reserve(f"out_{value.dtype}", start + high + 1)
        mask = self.mask(value.shape)
        self.emit(f"tl.store({pointer} + {start} + ({offsets}), {value.text}{mask and ', ' + mask})")
