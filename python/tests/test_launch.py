"""`kernel[grid](...)`: binding, specialisation, grids, options, and what a bad launch says."""

import collections
import copy
import gc
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl
from tilewright.tools.tensor_descriptor import TensorDescriptor

DIVISIBLE = [["tt.divisibility", 16]]
Pair = collections.namedtuple("Pair", "first second")


@tw.jit
def fill(out, value):
    tl.store(out, value)


@tw.jit
def ignore(x):
    pass


@tw.jit
def digits(out, a, b=5, *, c: tl.constexpr = 7):
    tl.store(out, 100 * a + 10 * b + c)


@tw.jit
def count_programs(out, n):
    index = tl.program_id(0) + tl.num_programs(0) * (tl.program_id(1) + tl.num_programs(1) * tl.program_id(2))
    tl.store(out + index, 1)


@tw.jit
def copy_block(source, target):
    target.store([0, 0], source.load([0, 0]))


def specialisation(kernel, *args):
    source = kernel.warmup(*args, grid=(1,)).src
    return source.signature["x"], source.attrs.get((0,))


def result_of(dev, kernel, dtype, *args, **kwargs):
    out = dev.put(np.zeros(1, dtype))
    kernel[(1,)](out, *args, **kwargs)
    return dev.get(out)[0]


@pytest.mark.parametrize(
    "value, expected",
    [
        (3, ("i32", None)),
        (1, ("constexpr", None)),
        (0, ("i32", DIVISIBLE)),
        (-32, ("i32", DIVISIBLE)),
        (2**31 - 1, ("i32", None)),
        (2**31, ("i64", DIVISIBLE)),
        (-(2**31) - 1, ("i64", None)),
        (2**63 + 1, ("u64", None)),
        (np.int64(3), ("i32", None)),
        (True, ("u1", None)),
        (1.0, ("fp32", None)),
        (np.float16(1), ("fp32", None)),
        (None, ("constexpr", None)),
        (tl.constexpr(16), ("constexpr", None)),
        ((1, (2.0, 3)), (("constexpr", ("fp32", "i32")), None)),
        (np.dtype(ml_dtypes.float8_e4m3fn), ("*fp8e4nv", DIVISIBLE)),
        (np.bool_, ("*u1", DIVISIBLE)),
    ],
    ids=repr,
)
def test_an_argument_decides_its_type(value, expected):
    assert specialisation(ignore, value) == expected


def test_a_misaligned_array_gets_its_own_kernel():
    array = np.zeros(16, np.float32)
    assert specialisation(ignore, array[4:]) == ("*fp32", DIVISIBLE)
    assert specialisation(ignore, array[1:]) == ("*fp32", None)


def test_specialisation_can_be_turned_off():
    never = tw.jit(do_not_specialize=["x"])(ignore.fn)
    unaligned = tw.jit(do_not_specialize_on_alignment=[0])(ignore.fn)
    assert specialisation(never, 1) == specialisation(never, 16) == ("i32", None)
    assert specialisation(never, np.float32) == ("*fp32", None)
    assert specialisation(unaligned, 1) == ("constexpr", None)
    assert specialisation(unaligned, 16) == ("i32", None)


def test_an_annotation_fixes_the_type(dev):
    @tw.jit
    def annotated(out, x: tl.int64, y: float, z: tl.float64, w: tl.uint8):
        tl.store(out, (x << 40) + y + z + w)

    assert result_of(dev, annotated, np.float64, 1, 2**20, 0.1, 200) == 2**40 + 2**20 + 0.1 + 200
    with pytest.raises(OverflowError, match="argument 'w' of 'annotated' does not fit in u8"):
        result_of(dev, annotated, np.float64, 1, 2, 3, 256)
    with pytest.raises(TypeError, match="argument 'x' of 'annotated' has type 'float', but the parameter is i64"):
        result_of(dev, annotated, np.float64, 1.5, 2, 3, 4)


@pytest.mark.parametrize(
    "dtype, value",
    [(np.int32, -(2**31)), (np.int64, -(2**63)), (np.uint64, 2**64 - 1), (np.float32, 0.1), (bool, True)],
)
def test_a_scalar_arrives_whole(dev, dtype, value):
    assert result_of(dev, fill, dtype, value) == dtype(value)


def test_arguments_bind_as_in_python(dev):
    assert result_of(dev, digits, np.int32, 2) == 257
    assert result_of(dev, digits, np.int32, 2, 3, c=4) == 234
    assert result_of(dev, digits, np.int32, c=2, b=3, a=4) == 432


def test_tuples_are_flattened_in_order(dev):
    @tw.jit
    def gather(out, pair, rest):
        tl.store(out, tl.load(pair.first) * 100 + pair.second * 10 + rest[0] + rest[1][0])

    assert result_of(dev, gather, np.int32, Pair(dev.put(np.int32([4])), 3), (1, (5,))) == 436


def test_constants_that_compare_equal_are_told_apart():
    @tw.jit
    def constant(x: tl.constexpr):
        pass

    values = [1, 1.0, True, 0, 0.0, -0.0, None, "1", (1,), (1.0,), ((1,), 2), ((1, 2),), 2**70, tl.int8, tl.uint8]
    kernels = [constant.warmup(value) for value in values]
    assert [repr(kernel.src.constants[0,]) for kernel in kernels] == [repr(value) for value in values]
    assert all(constant.warmup(copy.copy(value)) is kernel for value, kernel in zip(values, kernels))


def test_a_changed_global_or_callee_recompiles(dev):
    amount = tl.constexpr(2)

    @tw.jit
    def helper():
        return amount

    @tw.jit
    def caller(out, function: tl.constexpr):
        tl.store(out, function())

    assert result_of(dev, caller, np.int32, helper) == 2
    amount = tl.constexpr(3)
    assert result_of(dev, caller, np.int32, helper) == 3


def test_an_option_that_is_a_parameter_is_both(dev):
    @tw.jit
    def warps(out, num_warps: tl.constexpr):
        tl.store(out, num_warps)

    out = dev.put(np.int32([0]))
    assert warps[(1,)](out, num_warps=8).metadata.num_warps == dev.get(out)[0] == 8


@pytest.mark.parametrize(
    "grid, programs",
    [((5,), 5), ([2, 3], 6), ((2, np.int64(3), 4), 24), ((0,), 0), ((3, 0), 0), (lambda given: (given["n"],), 9)],
)
def test_the_grid(dev, grid, programs):
    out = dev.put(np.zeros(32, np.int32))
    count_programs[grid](out, 9)
    assert_array_equal(dev.get(out), np.arange(32) < programs)


def test_a_grid_function_sees_every_argument(dev):
    seen, out = {}, dev.put(np.int32([0]))
    digits[lambda given: seen.update(given) or (1,)](out, 2, num_warps=1)
    assert seen == {"out": out, "a": 2, "b": 5, "c": 7}


@pytest.mark.parametrize(
    "grid", [4, (), (1, 1, 1, 1), (1.5,), (-1,), (1, 65536), (2**31,), (2**70,), None, lambda _: 3]
)
def test_a_bad_grid_is_an_error(dev, grid):
    with pytest.raises((TypeError, ValueError), match="the grid of 'fill' is "):
        fill[grid](dev.put(np.int32([0])), 2)


@pytest.mark.parametrize(
    "args, kwargs, message",
    [
        ((), {}, "'digits' is missing an argument for 'a'"),
        ((2, 3, 4), {}, "'digits' takes 3 positional arguments, but got 4"),
        ((2,), {"a": 2}, "'digits' got two values for argument 'a'"),
        ((2,), {"num_wraps": 4}, "has no parameter 'num_wraps'.*did you mean 'num_warps'"),
        ((2,), {"extra": {}}, "has no parameter 'extra'"),
        (("2",), {}, "argument 'a' of 'digits' has type 'str'"),
        (((2, [3]),), {}, r"argument 'a\[1\]' of 'digits' has type 'list'"),
        ((2**64,), {}, "argument 'a' of 'digits' does not fit in 64 bits"),
        ((np.zeros(1, complex),), {}, "argument 'a' of 'digits' has elements of type complex128"),
        ((np.zeros(1, ">i4"),), {}, "argument 'a' of 'digits' has elements of type >i4"),
        ((2,), {"c": {}}, "argument 'c' of 'digits' .* must be hashable"),
        ((2,), {"c": np.zeros(1)}, "argument 'c' of 'digits' .* must be known at compile time"),
        ((2,), {"num_warps": 0}, "num_warps must be at least 1"),
        ((2,), {"num_warps": 3}, "num_warps must be a power of two"),
        ((2,), {"num_stages": "2"}, "num_stages must be an int"),
    ],
)
def test_a_bad_argument_is_named(dev, args, kwargs, message):
    with pytest.raises((TypeError, ValueError, OverflowError, tw.CompilationError), match=message):
        digits[(1,)](dev.put(np.int32([0])), *args, **kwargs)


def test_a_list_that_holds_itself_is_an_error():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="argument 'c' of 'digits' is nested too deeply"):
        digits.warmup(np.int32, 2, c=endless)


def test_too_many_threads_are_out_of_resources():
    with pytest.raises(tw.OutOfResources, match="threads"):
        fill.warmup(np.int32, 2, num_warps=64)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx1250"])
def test_too_much_shared_memory_is_out_of_resources_at_the_users_line(monkeypatch, target):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)

    @tw.jit
    def huge(x):
        rows, depth = tl.arange(0, 128), tl.arange(0, 1024)
        product = tl.dot(tl.load(x + rows[:, None] * 1024 + depth), tl.load(x + depth[:, None] * 128 + rows))
        tl.store(x + rows[:, None] * 128 + rows, product)

    with pytest.raises(tw.OutOfResources, match=r"test_launch\.py:\d+.*shared memory") as raised:
        huge.warmup(np.float16, num_warps=8)
    assert raised.value.required > raised.value.limit


def test_an_unknown_simulated_target_is_an_error(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_12")
    with pytest.raises(ValueError, match="TILEWRIGHT_SIMULATE: .* no target 'sm_12'"):
        fill[(1,)](np.int32([0]), 2)


def test_the_simulator_takes_views_of_any_stride(simulator):
    @tw.jit
    def read(out, x, stride):
        tl.store(out + tl.arange(0, 4), tl.load(x + tl.arange(0, 4) * stride))

    x, out = np.arange(16).astype(ml_dtypes.bfloat16), np.zeros(4, np.float32)
    for view in x[3:11:2], x[::-4], np.broadcast_to(x[5], 4):
        read[(1,)](out, view, view.strides[0] // 2)
        assert_array_equal(out, view.astype(np.float32))
    with pytest.raises(RuntimeError, match="'x'"):
        read[(1,)](out, x[:3], 1)


def test_the_simulator_does_not_write_a_read_only_array(simulator):
    frozen = np.frombuffer(bytes(4), np.int32)
    with pytest.raises(RuntimeError, match="'out', which is read-only"):
        fill[(1,)](frozen, 2)
    assert frozen[0] == 0


def test_a_cached_launch_runs_no_python(dev):
    @tw.jit
    def everything(out, block, pair, nothing, KIND: tl.constexpr, N: tl.constexpr, NAME: tl.constexpr = "a"):
        tl.store(out, pair[0] + pair[1])

    out = dev.put(np.zeros((4, 4), np.float32))
    args = out, TensorDescriptor.from_tensor(out, [4, 4]), (2, 0.5), None, tl.float16, tl.constexpr(3)
    kernel = everything[(1,)](*args, num_warps=1)
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_filename))
    again = everything[(1,)](*args, num_warps=1)
    sys.setprofile(None)
    assert again is kernel and not [file for file in calls if "tilewright" in file]


def test_a_launch_keeps_no_argument_and_a_kernel_can_be_collected(dev):
    kernel, out = tw.jit(fill.fn), dev.put(np.int32([0]))
    kernel[(1,)](out, 2)
    array, function = weakref.ref(out), weakref.ref(kernel)
    del out
    assert array() is None
    del kernel
    gc.collect()
    assert function() is None


def test_a_subclass_with_its_own_run_is_launched_through_it(dev):
    class Doubling(tw.JITFunction):
        def run(self, out, value, **kwargs):
            return super().run(out, 2 * value, **kwargs)

    assert result_of(dev, Doubling(fill.fn), np.int32, 4) == 8


@pytest.mark.parametrize("columns, padding, pad", [(8, "zero", 0), (7, "nan", np.nan)])
def test_a_descriptor_pads_outside_its_shape(dev, rng, columns, padding, pad):
    x = rng.standard_normal((8, 16), np.float32)
    out = dev.put(np.ones((8, 16), np.float32))
    source = TensorDescriptor(dev.put(x), [5, columns], [16, 1], [8, 16], padding)
    copy_block[(1,)](source, TensorDescriptor.from_tensor(out, [8, 16]))
    x[5:], x[:, columns:] = pad, pad
    assert_array_equal(dev.get(out), x)


def test_a_descriptor_is_checked_when_made_and_when_passed(dev):
    array = dev.put(np.zeros((8, 16), np.float32))
    with pytest.raises(ValueError, match=r"strides \[18, 1\].* multiples of 16 bytes"):
        TensorDescriptor(array, [4, 16], [18, 1], [4, 4])
    with pytest.raises(ValueError, match="block_shape"):
        TensorDescriptor.from_tensor(array, [4])
    good, changed = (TensorDescriptor.from_tensor(array, [4, 4]) for _ in range(2))
    changed.strides = [16, 2]
    with pytest.raises(ValueError, match="argument 'target' of 'copy_block' .* last stride must be 1"):
        copy_block[(1,)](good, changed)


def test_a_device_array_is_a_copy(dev):
    host = np.arange(6).reshape(2, 3).T
    array = tw.to_device(host)
    twin = copy.deepcopy(array)
    fill[(1,)](array, 9)
    assert (array.shape, array.stride(), array.dtype) == ((3, 2), (2, 1), host.dtype)
    assert_array_equal(array.numpy(), [[9, 3], [1, 4], [2, 5]])
    assert host[0, 0] == twin.numpy()[0, 0] == 0


def test_host_arithmetic():
    assert [tw.cdiv(n, 4) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]
    assert [tw.next_power_of_2(n) for n in (0, 1, 2, 3, 1024, 1025)] == [0, 1, 2, 4, 1024, 2048]
