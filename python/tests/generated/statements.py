"""The statements that generated kernels are made of. To reach a new pass, add one here."""

import math
import random
from dataclasses import replace

from writer import ARITHMETIC, LIMITS, MOST_ELEMENTS, MOST_TRIPS, SMALL, Value, Writer, coordinate

SIMPLE, NESTED = [], []


def statement(weight, kinds=SIMPLE):
    def add(function):
        kinds.extend([function] * weight)
        return function

    return add


def arithmetic_type(w, value):
    return value.dtype if value.dtype in ARITHMETIC and w.rng.random() < 0.7 else w.rng.choice(ARITHMETIC)


@statement(4)
def elementwise(w):
    a = w.pick()
    thin = tuple(extent if w.rng.random() < 0.8 else 1 for extent in a.shape)
    b = w.of_shape(w.rng.choice([a.shape, thin, ()]))
    dtype = arithmetic_type(w, a)
    a, b = (value.to(dtype, math.isqrt(LIMITS[dtype])) for value in (a, b))
    form = w.rng.choice(["({} + {})", "({} - {})", "({} * {})", "tl.maximum({}, {})", "tl.where({0} < {1}, {1}, -{0})"])
    bound = a.bound * b.bound if "*" in form else a.bound + b.bound
    w.bind(Value(f"{form.format(a.text, b.text)}.to(tl.{dtype})", a.shape, dtype, bound))


@statement(1)
def cast(w):
    w.bind(w.pick().to(w.rng.choice(list(LIMITS))))


@statement(1)
def add_coordinates(w):
    x = w.pick().to("int32", 1 << 16)
    axis = w.rng.randrange(len(x.shape))
    index = f"({coordinate(x.shape, axis)} + pid) {w.rng.choice(['//', '%'])} {w.number(w.rng.choice([1, 3, 16]))}"
    w.bind(replace(x, text=f"({x.text} + {index})", bound=x.bound + x.shape[axis] + w.programs))


@statement(2)
def permute(w):
    x = w.pick()
    order = w.rng.sample(range(len(x.shape)), len(x.shape))
    w.bind(replace(x, text=f"tl.permute({x.text}, {tuple(order)})", shape=tuple(x.shape[axis] for axis in order)))


@statement(2)
def reshape(w):
    x = w.pick()
    shape, left = [], x.size
    for _ in range(w.rng.randint(0, 2)):
        shape.append(w.rng.choice([d for d in range(1, left + 1) if left % d == 0]))
        left //= shape[-1]
    w.bind(replace(x, text=f"tl.reshape({x.text}, {(*shape, left)})", shape=(*shape, left)))


@statement(1)
def broadcast(w):
    x = w.pick()
    axis, extent = w.rng.randint(0, len(x.shape)), w.rng.choice(w.extents)
    if len(x.shape) < 3 and x.size * extent <= MOST_ELEMENTS:
        shape = (*x.shape[:axis], extent, *x.shape[axis:])
        w.bind(replace(x, text=f"tl.broadcast_to({x.text}[{':, ' * axis}None], {shape})", shape=shape))


@statement(1)
def slice_or_flip(w):
    x = w.pick()
    if w.rng.random() < 0.3:
        w.bind(replace(x, text=f"tl.flip({x.text}, {w.rng.randrange(len(x.shape))})"))
        return
    cuts = [range(w.rng.randrange(extent), extent, w.rng.choice([1, 1, 2, 3])) for extent in x.shape]
    index = ", ".join(f"{cut.start}::{cut.step}" for cut in cuts)
    w.bind(replace(x, text=f"{x.text}[{index}]", shape=tuple(map(len, cuts))))


@statement(1)
def gather(w):
    x = w.pick()
    axis = w.rng.randrange(len(x.shape))
    index = f"({w.of_shape(x.shape).to('int32', 100).text} + 100) % {x.shape[axis]}"
    w.bind(replace(x, text=f"tl.gather({x.text}, {index}, {axis})"))


@statement(1)
def join_or_split(w):
    x = w.pick()
    if x.shape[-1] % 2 == 0 and w.rng.random() < 0.6:
        half = (*x.shape[:-1], x.shape[-1] // 2)
        w.bind(replace(x, text=f"tl.split(tl.reshape({x.text}, {(*half, 2)}))[{w.rng.randrange(2)}]", shape=half))
    elif len(x.shape) < 3 and 2 * x.size <= MOST_ELEMENTS:
        y = w.of_shape(x.shape).to(x.dtype)
        w.bind(Value(f"tl.join({x.text}, {y.text})", (*x.shape, 2), x.dtype, max(x.bound, y.bound)))


def summable(w, x, axis):
    dtype = arithmetic_type(w, x)
    dtype = dtype if LIMITS[dtype] >= SMALL * x.shape[axis] else "float32"
    return x.to(dtype, LIMITS[dtype] // x.shape[axis])


@statement(4)
def reduce(w):
    x = w.pick()
    axis = w.rng.randrange(len(x.shape))
    x, function = summable(w, x, axis), w.rng.choice(["sum", "sum", "sum", "max", "min", "argmax", "argmin"])
    dtype, bound = ("int32", x.shape[axis]) if "arg" in function else (x.dtype, x.bound * x.shape[axis])
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    w.bind(Value(f"tl.{function}({x.text}, {axis}).to(tl.{dtype})", shape, dtype, bound))


@statement(2)
def scan(w):
    x = w.pick()
    axis, reverse = w.rng.randrange(len(x.shape)), w.rng.random() < 0.4
    x = summable(w, x, axis)
    text = f"tl.cumsum({x.text}, {axis}, reverse={reverse})"
    if w.rng.random() < 0.4:
        gain = f"tl.where({w.of_shape(x.shape).to('int32').text} < 0, -1, 1)"
        text = f"tl.associative_scan(({gain}, {x.to('int32').text}), {axis}, then, reverse={reverse})[1]"
    w.bind(replace(x, text=f"{text}.to(tl.{x.dtype})", bound=x.bound * x.shape[axis]))


@statement(1)
def sort_or_count(w):
    x = w.pick()
    if x.size <= 512 and w.rng.random() < 0.5:
        x = x.to(arithmetic_type(w, x))
        w.bind(replace(x, text=f"tl.sort({x.text}, descending={w.rng.random() < 0.5})"))
    else:
        bins = w.rng.choice([1, 3, 4, 40])
        w.bind(Value(f"tl.histogram(tl.reshape({x.to('int32').text}, ({x.size},)), {bins})", (bins,), "int32", x.size))


def product(w, shape, dtype, acc=""):
    """The text of a dot with a result of `shape`, and a bound on what it adds."""
    *batch, m, n = shape
    fits = [value.shape[-1] for value in w.scope if value.shape[:-1] == (*batch, m) and value.shape[-1] <= 128]
    k = w.rng.choice(fits if fits and w.rng.random() < 0.6 else w.extents)
    precision = w.rng.choice(["tf32", "tf32", "ieee", "tf32x3"])
    # With no matrix instruction, a thread's work is all unrolled.
    heavy = math.prod(shape) * k > 1 << 16
    precision = "tf32" if heavy and precision == "ieee" else precision
    # Tensor cores sum 8-bit floats in 13 bits.
    operands, limit = [], 8 if dtype in DOT_INPUTS else SMALL
    for rows, columns in (m, k), (k, n):
        if w.rng.random() < 0.3:
            flipped = w.of_shape((*batch, columns, rows), dtype).to(dtype, limit)
            operands.append(f"tl.permute({flipped.text}, {(0, 2, 1) if batch else (1, 0)})")
        else:
            operands.append(w.of_shape((*batch, rows, columns), dtype).to(dtype, limit).text)
    options = {"float32": f", input_precision='{precision}'", "int8": ", out_dtype=tl.int32"}.get(dtype, "")
    return f"tl.dot({', '.join(operands)}{acc and ', ' + acc}{options})", 64 * k


DOT_INPUTS = ["float16", "float16", "bfloat16", "bfloat16", "float32", "int8"]


def dot_shape(w):
    shape = w.shape(2)
    batch = w.rng.choice([2, 3])
    return (batch, *shape) if w.rng.random() < 0.1 and batch * math.prod(shape) <= MOST_ELEMENTS else shape


@statement(5)
def dot(w):
    dtype = w.rng.choice([*DOT_INPUTS, "float8e4nv", "float8e5"])
    shape, result = dot_shape(w), "int32" if dtype == "int8" else "float32"
    acc = w.of_shape(shape).to(result, 1 << 20) if dtype in DOT_INPUTS and w.rng.random() < 0.3 else None
    text, bound = product(w, shape, dtype, acc.text if acc else "")
    w.bind(Value(text, shape, result, bound + (acc.bound if acc else 0)))


@statement(1)
def long_row(w):
    """Long enough to move in vectors at any alignment."""
    w.load((w.rng.choice([512, 1000, 2048, 4096]),), w.rng.choice(["int8", "float16", "bfloat16"]))


@statement(1)
def store(w):
    w.store(w.pick())


@statement(1)
def through_memory(w):
    """A store, and a load of the same elements by other threads."""
    x = w.pick()
    pointer, flat = w.reserve(f"out_{x.dtype}", x.size), f"tl.arange(0, {x.size})"
    w.emit(f"tl.store({pointer} + tl.reshape({flat}, {x.shape}), {x.text})")
    order = w.rng.choice([flat, f"({x.size - 1} - {flat})", f"({flat} + 16) % {x.size}"])
    w.bind(replace(x, text=f"tl.load({pointer} + {order})", shape=(x.size,)))


@statement(1)
def atomic(w):
    x = w.pick(lambda value: True)
    function, dtype = w.rng.choice([("add", "int32"), ("add", "float32"), ("add", "float16"), ("max", "int64")])
    x, private = x.to(dtype, SMALL), w.rng.random() < 0.5
    offsets, low, high = w.offsets(x.shape, reads=False)
    pointer = f"{w.reserve(f'out_{dtype}', high - low + 1, private)} + {-low} + ({offsets})"
    mask, sem = w.mask(x.shape), w.rng.choice(["relaxed", "acq_rel"])
    text = f"tl.atomic_{function}({pointer}, {x.text}{mask and ', ' + mask}, sem='{sem}')"
    if private:
        w.bind(replace(x, text=text, bound=SMALL * MOST_TRIPS**2 + SMALL))
    else:
        w.emit(text)


def write_block(w, nodes):
    for node in nodes:
        outer = w.rng, w.node
        w.rng, w.node = random.Random(node.seed), node
        w.rng.choice(NESTED if node.children else SIMPLE)(w)
        w.rng, w.node = outer


def nest(w, head, update, index=None):
    """Writes `head`, then the node's children and `update` as its body. Unused values in there are stored."""
    w.emit(head)
    outer = len(w.scope)
    w.depth += 1
    w.indices += [index] * bool(index)
    write_block(w, w.node.children)
    update()
    if w.rng.random() < 0.3:
        store_unused(w, w.scope[outer:])
    del w.scope[outer:]
    w.indices = [it for it in w.indices if it != index]
    w.depth -= 1


def store_unused(w, values):
    for value in values:
        if value.text not in w.used:
            w.store(value)


def loop_head(w):
    index, trips = w.name("i"), w.rng.choice([0, 1, 2, 3, MOST_TRIPS])
    step = w.rng.choice([1, 1, 1, 2, -1])
    start, stop = (trips - 1, -1) if step < 0 else (0, trips * step)
    return index, f"for {index} in range({w.number(start)}, {w.number(stop, 0.2)}, {step}):"


def variable(w, value):
    """A variable that a body may assign: whatever it held, it is small afterwards."""
    return w.bind(replace(value.to(arithmetic_type(w, value), SMALL), bound=SMALL))


def assign(w, target):
    total = f"{target.text}.to(tl.int32) + {w.of_shape(target.shape).to('int32', 1 << 20).text}"
    w.emit(f"{target.text} = wrap({total}).to(tl.{target.dtype})")


@statement(3, NESTED)
def accumulate_dots(w):
    dtype, shape = w.rng.choice(DOT_INPUTS), dot_shape(w)
    result = "int32" if dtype == "int8" else "float32"
    start = Value(f"tl.full({shape}, {w.rng.choice([0, 0, 1])}, tl.{result})", shape, result, LIMITS[result])
    accumulators = [w.bind(start) for _ in range(w.rng.choice([1, 1, 2]))]
    index, head = loop_head(w)

    def update():
        for acc in accumulators + accumulators[:1] * (w.rng.random() < 0.2):
            scaled = w.rng.choice([acc.text] * 4 + [f"-{acc.text}", ""])
            w.emit(f"{acc.text} {'=' if scaled else '+='} {product(w, shape, dtype, scaled)[0]}")

    nest(w, head, update, index)
    w.used -= {acc.text for acc in accumulators}


@statement(3, NESTED)
def accumulate_reductions(w):
    """Mostly loops whose partial results can stay in their threads, and some that look alike and must not."""
    shape = w.shape()
    axis, dtype = w.rng.randrange(len(shape)), w.rng.choice(["int32", "float32", "float32", "int64"])
    kept = shape[:axis] + shape[axis + 1 :]
    accumulators = [
        w.bind(replace(w.of_shape(kept).to(dtype, SMALL), bound=LIMITS[dtype])) for _ in range(w.rng.randint(1, 2))
    ]
    index, head = loop_head(w)
    forms = {"sum": "{} + {}", "max": "tl.maximum({}, {})", "min": "tl.minimum({1}, {0})"}

    def update():
        for acc in accumulators + accumulators[:1] * (w.rng.random() < 0.2):
            x = (w.load(shape) if w.rng.random() < 0.6 else w.of_shape(shape)).to(dtype, 8)
            function = w.rng.choice(["sum", "sum", "max", "min"])
            form = w.rng.choice([forms[function]] * 6 + [*forms.values(), "{} - {}", "{1} - {0}"])
            w.emit(f"{acc.text} = {form.format(acc.text, f'tl.{function}({x.text}, {axis})')}")

    nest(w, head, update, index)
    w.used -= {acc.text for acc in accumulators}


@statement(2, NESTED)
def loop(w):
    target = variable(w, w.pick(lambda value: True))
    index, head = loop_head(w)

    def update():
        if w.rng.random() < 0.15:
            w.emit(f"if {index} == {w.number(w.rng.randrange(3), 0)}: {w.rng.choice(['break', 'continue'])}")
        assign(w, target)

    nest(w, head, update, index)
    w.used.discard(target.text)


@statement(1, NESTED)
def while_loop(w):
    target, index = variable(w, w.pick(lambda value: True)), w.name("i")
    w.emit(f"{index} = pid")

    def update():
        assign(w, target)
        w.emit(f"{index} += 1")

    nest(w, f"while {index} < {w.number(w.rng.randrange(4))}:", update, index)
    w.used.discard(target.text)


@statement(2, NESTED)
def branch(w):
    target, test = variable(w, w.pick()), w.of_shape(()).to("int32")
    nest(w, f"if ({test.text} + pid) & 1 == 0:", lambda: assign(w, target))
    if w.rng.random() < 0.5:
        w.emit("else:")
        w.emit(f"    {target.text} = -{target.text}")
    w.used.discard(target.text)


def write(nodes, extents, programs):
    w = Writer(extents, programs)
    write_block(w, nodes)
    w.rng = random.Random(0)
    store_unused(w, w.scope)
    return w
