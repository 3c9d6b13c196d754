"""The lanes of a wave: lockstep, active masks and moves between them. Expected values follow AMD's ISA guides."""

import numpy as np
import pytest
from amd_ir import BARRIER, LANES, TARGETS, WRITE, drain, fault, run, when
from numpy.testing import assert_array_equal

from tilewright import simulator

LANE = np.arange(64)
COUNT_ACTIVE = """%mask = call i64 @.ballot.i64(i1 true)
    %wide = call i64 @llvm.ctpop.i64(i64 %mask)
    %active = trunc i64 %wide to i32"""
READ_MIRROR = """%other = xor i32 %tid, {}
    %theirs = getelementptr i32, LDS @lds, i32 %other
    %result = load i32, LDS %theirs"""


@pytest.mark.parametrize("target", TARGETS)
def test_identity(target):
    out = run(
        target,
        "%low = call i32 @.mbcnt.lo(i32 -1, i32 0)",
        "%count = call i32 @.mbcnt.hi(i32 -1, i32 %low)",
        "%hidden = call ptr addrspace(4) @.implicitarg.ptr()",
        "%place = getelementptr i32, ptr addrspace(4) %hidden, i32 1",
        "%rows = load i32, ptr addrspace(4) %place",
        "%scaled = mul i32 %rows, 100",
        "%result = add i32 %scaled, %count",
        waves=2,
        grid=(2, 3),
    )
    assert_array_equal(out, 300 + np.arange(out.size) % LANES[target])


def test_only_active_lanes_take_part():
    out = run(
        "gfx942",
        when(
            "%odd",
            COUNT_ACTIVE,
            "%leader = call i32 @.readfirstlane(i32 %tid)",
            "%inactive = call i32 @.ds.bpermute(i32 8, i32 %tid)",
            "%part = add i32 %active, %leader",
            "%sum = add i32 %part, %inactive",
        ),
        "%inside = phi i32 [%sum, %if.odd], [0, %entry]",
        "%result = call i32 @.readlane(i32 %inside, i32 5)",
        waves=2,
    )
    assert_array_equal(out, np.repeat([32 + 1, 32 + 65], 64))


def test_lanes_rejoin_in_each_trip_and_after_a_loop():
    """Lane l makes l % 4 + 1 trips, and the odd lanes call a function that meets, late in each."""
    out = run(
        "gfx950",
        "%last = and i32 %tid, 3\nbr label %loop\nloop:",
        "%trip = phi i32 [0, %entry], [%next, %end.odd]",
        "%seen = phi i32 [0, %entry], [%sum, %end.odd]",
        "%here = call i32 @count()",
        "%sum = add i32 %seen, %here",
        when("%odd", "call i32 @count()"),
        "%next = add i32 %trip, 1\n%again = icmp ult i32 %trip, %last",
        "br i1 %again, label %loop, label %done\ndone:",
        "%after = call i32 @count()",
        "%result = add i32 %sum, %after",
        more=f"define i32 @count() {{\n{COUNT_ACTIVE}\nret i32 %active\n}}",
    )
    assert_array_equal(out, np.cumsum([64, 48, 32, 16])[LANE % 4] + 64)


@pytest.mark.parametrize("target", TARGETS)
def test_a_wave_needs_no_barrier(target):
    steps = WRITE, when("%odd", "store i32 -1, LDS %own"), READ_MIRROR.format(31), "store i32 0, LDS %own"
    mirror = np.arange(2 * LANES[target]) ^ 31
    assert_array_equal(run(target, *steps, waves=2), np.where(mirror % 2, -1, mirror))


@pytest.mark.parametrize("target", TARGETS)
def test_a_barrier_orders_what_was_waited_for(target):
    lanes = LANES[target]
    read = READ_MIRROR.format(lanes)
    assert_array_equal(run(target, WRITE, drain(target), BARRIER, read, waves=2), np.arange(2 * lanes) ^ lanes)
    for steps in [
        (WRITE, BARRIER, read),
        (WRITE, 'fence syncscope("wavefront") release', BARRIER, read),
        (WRITE, drain(target), read),
        (drain(target), WRITE, BARRIER, drain(target), read),
        (WRITE, drain(target), BARRIER, read, BARRIER, "store i32 -1, LDS %own"),
    ]:
        report = fault(target, *steps, waves=2)
        assert "a barrier, or the wait for LDS before it, is missing" in report and "by wave" in report


def test_split_barrier():
    halves = "call void @.s.barrier.signal(i32 -1)", "call void @.s.barrier.wait(i16 -1)"
    out = run("gfx1250", WRITE, "call void @.s.wait.dscnt(i16 0)", *halves, READ_MIRROR.format(32), waves=2)
    assert_array_equal(out, LANE ^ 32)
    assert "apart from its other half" in fault("gfx1250", halves[0], WRITE, halves[1])


def test_waves_may_meet_at_different_barriers_but_lanes_may_not():
    out = run(
        "gfx942",
        WRITE,
        drain("gfx942"),
        when("%first", BARRIER),
        when("%second", BARRIER),
        READ_MIRROR.format(64),
        waves=2,
    )
    assert_array_equal(out, np.arange(128) ^ 64)
    assert "divergent barrier" in fault("gfx942", when("%odd", BARRIER), BARRIER)


def dpp(control, rows=15, banks=15, zeros="false"):
    return f"call i32 @.update.dpp(i32 -1, i32 %tid, i32 {control}, i32 {rows}, i32 {banks}, i1 {zeros})"


def swap(kind, member):
    return f"""%b = add i32 %tid, 100
        %pair = call {{i32, i32}} @.{kind}.swap(i32 %tid, i32 %b, i1 0, i1 0)
        |extractvalue {{i32, i32}} %pair, {member}"""


ROWS = LANE.reshape(4, 16)


@pytest.mark.parametrize(
    "target, call, expected",
    [
        ("gfx942", dpp(0b00_00_11_01), LANE.reshape(16, 4)[:, [1, 3, 0, 0]]),
        ("gfx942", dpp(0x103), np.pad(ROWS[:, 3:], [(0, 0), (0, 3)], constant_values=-1)),
        ("gfx942", dpp(0x113, zeros="true"), np.pad(ROWS[:, :-3], [(0, 0), (3, 0)])),
        ("gfx942", dpp(0x125), np.roll(ROWS, 5, 1)),
        ("gfx942", dpp(0x138), LANE - 1),
        ("gfx942", dpp(0x134), np.roll(LANE, -1)),
        ("gfx950", dpp(0x140, 5, 3), np.where((ROWS // 16 % 2 == 0) & (ROWS % 16 < 8), ROWS[:, ::-1], -1)),
        ("gfx950", dpp(0x141), LANE.reshape(8, 8)[:, ::-1]),
        ("gfx950", dpp(0x142), np.repeat([-1, 15, 31, 47], 16)),
        ("gfx950", dpp(0x143), np.repeat([-1, 31], 32)),
        ("gfx1250", dpp(0x165), LANE[:32] ^ 5),
        ("gfx1250", dpp(0x153), np.repeat([3, 19], 16)),
        ("gfx942", "call i32 @.ds.swizzle(i32 %tid, i32 u0x4C1F)", LANE ^ 19),
        ("gfx942", "call i32 @.ds.swizzle(i32 %tid, i32 u0x801B)", LANE ^ 3),
        ("gfx942", "%a = mul i32 %tid, 12|call i32 @.ds.bpermute(i32 %a, i32 %tid)", 3 * LANE % 64),
        ("gfx1250", "%a = mul i32 %tid, 12|call i32 @.ds.permute(i32 %a, i32 %tid)", np.argsort(3 * LANE[:32] % 32)),
        (
            "gfx1250",
            "call i32 @.permlanex16(i32 -1, i32 %tid, i32 u0x89ABCDEF, i32 u0x01234567, i1 0, i1 0)",
            LANE[31::-1],
        ),
        ("gfx950", swap("permlane16", 0), [ROWS[0], ROWS[0] + 100, ROWS[2], ROWS[2] + 100]),
        ("gfx950", swap("permlane32", 1), [LANE[32:], LANE[32:] + 100]),
        ("gfx1250", "call i32 @.ballot.i32(i1 %odd)", np.full(32, 0xAAAAAAAA - 2**32)),
    ],
)
def test_moves_between_lanes(target, call, expected):
    before, _, last = call.rpartition("|")
    assert_array_equal(run(target, before, f"%result = {last}"), np.ravel(expected))


def test_a_broadcast_pointer_keeps_its_argument():
    steps = "%p = call GLOBAL @.readlane(GLOBAL %source, i32 9)", "%result = load i32, GLOBAL %p"
    assert (run("gfx942", *steps) == 1009).all()
    memory = np.zeros(80, np.int32)
    assert "element 9 of 'x'" in fault("gfx942", *steps, x=memory[:8], out=memory[8:])


@pytest.mark.parametrize(
    "target, call, name",
    [
        ("gfx942", "call i32 @.wave.id()", "wave.id"),
        ("gfx942", "call i32 @.ballot.i32(i1 true)", "ballot of 32 bits"),
        ("gfx942", "call <2 x float> @.cvt.scalef32.pk.f32.fp4(i32 0, float 1.0, i32 0)", "cvt.scalef32.pk.f32.fp4"),
        ("gfx942", "call void @.global.load.lds(GLOBAL %x, LDS @lds, i32 16, i32 0, i32 0)", "global.load.lds of 16"),
        ("gfx950", dpp(0x161), "update.dpp with the control 0x161"),
        ("gfx950", "call void @.s.wait.tensorcnt(i16 0)", "s.wait.tensorcnt"),
        ("gfx950", "call double @llvm.exp.f64(double 1.0)", "llvm.exp for f64"),
        ("gfx950", "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()", "llvm.nvvm.read.ptx.sreg.tid.x"),
        ("gfx1250", dpp(0x142), "update.dpp with the control 0x142"),
        ("gfx1250", "call void @.s.waitcnt(i32 0)", "s.waitcnt"),
        ("gfx1250", "call void @.s.wait.tensorcnt(i16 64)", "s.wait.tensorcnt with a count above 63"),
    ],
)
def test_what_a_target_lacks(target, call, name):
    assert f"{target} has no {name}" in fault(target, call)


@pytest.mark.parametrize("target, limit", [("gfx942", 65536), ("gfx950", 163840), ("gfx1250", 327680)])
def test_the_size_of_lds(target, limit):
    steps = (
        f"%end = getelementptr i8, LDS @lds, i32 {limit - 4}",
        "store i32 5, LDS %end",
        "%result = load i32, LDS %end",
    )
    assert (run(target, *steps, lds=limit) == 5).all()
    assert f"{target} has {limit}" in fault(target, *steps, lds=limit + 1)
    assert "out of bounds" in fault(target, *steps, lds=limit - 1)


@pytest.mark.parametrize(
    "attributes, target, message",
    [
        ("", None, 'has no "target-cpu"'),
        ("", "gfx90a", "is for gfx90a"),
        ('"target-cpu"="gfx942"', "gfx950", "was compiled for gfx942, not for gfx950"),
        ('"amdgpu-flat-work-group-size"="1,64"', "gfx950", "a program has 1 to 64"),
        ("", 'gfx942"', "target must be a name"),
    ],
)
def test_bad_launches(attributes, target, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        simulator.run_llvm(
            f"define amdgpu_kernel void @k() {attributes} {{ ret void }}", "k", (1,), 128, 0, [], target=target
        )


def test_inline_assembly():
    lines = r"v_lshlrev_b32 $0, 34, $1\0A v_xor_b32_e32 $0, 0x55, $0 ; a comment\0A v_add_u32 $0, $0, $2"
    out = run(
        "gfx942",
        '%same = call i32 asm "", "=v,0"(i32 %tid)',
        'call void asm sideeffect "", "~{memory}"()',
        f'%integer = call i32 asm "{lines}", "=&v,v,s"(i32 %same, i32 3)',
        "%real = sitofp i32 %integer to float",
        '%half = call float asm "v_mul_f32 $0, 0.5, $1", "=v,v"(float %real)',
        "%result = fptosi float %half to i32",
    )
    assert_array_equal(out, ((LANE << 2 ^ 0x55) + 3) // 2)
    assert "'mov.b32 $0, 1', which has no model" in fault("gfx942", 'call i32 asm "mov.b32 $0, 1;", "=v"()')
    assert "gfx950 has no v_add_nc_u32" in fault("gfx950", 'call i32 asm "v_add_nc_u32 $0, 1, 2", "=v"()')


PRINTING = r"""@format = constant [17 x i8] c"%s %d %lld %.1f\0A\00"
    @word = addrspace(4) constant [4 x i8] c"%s!\00"
    declare i64 @__ockl_printf_begin(i64)
    declare i64 @__ockl_fprintf_stderr_begin()
    declare i64 @__ockl_printf_append_string_n(i64, ptr, i64, i32)
    declare i64 @__ockl_printf_append_args(i64, i32, i64, i64, i64, i64, i64, i64, i64, i32)"""


def message(begin, count=3):
    return f"""%a = call i64 @{begin}
        %b = call i64 @__ockl_printf_append_string_n(i64 %a, ptr @format, i64 17, i32 0)
        %word = addrspacecast ptr addrspace(4) @word to ptr
        %c = call i64 @__ockl_printf_append_string_n(i64 %b, ptr %word, i64 4, i32 0)
        %wide = zext i32 %tid to i64
        call i64 @__ockl_printf_append_args(i64 %c, i32 {count}, i64 %wide, i64 -5000000000, i64 u0x4004000000000000,
            i64 0, i64 0, i64 0, i64 0, i32 1)"""


def test_printing_and_assertions(capfd):
    run("gfx1250", message("__ockl_printf_begin(i64 0)"), more=PRINTING)
    assert capfd.readouterr().out == "".join(f"%s! {lane} -5000000000 2.5\n" for lane in range(32))
    trap = "call void @llvm.trap()"
    report = fault("gfx942", when("%odd", message("__ockl_fprintf_stderr_begin()"), trap), more=PRINTING)
    assert "error: assertion failed: %s! 1 -5000000000 2.5\nnote: in thread 1 " in report
    assert "the kernel trapped" in fault("gfx942", trap)
    assert "fewer arguments than its format" in fault("gfx942", message("__ockl_printf_begin(i64 0)", 2), more=PRINTING)


def test_markers():
    assume = "declare void @tilewright.check.assume(i1)"
    assert "tl.assume is false" in fault("gfx950", "call void @tilewright.check.assume(i1 %odd)", more=assume)
