"""Runs a kernel that is one piece of PTX around `tcgen05`, and writes descriptors from the PTX ISA's tables."""

import numpy as np
import pytest
from inline_ptx import FENCE, SYNC, init, wait
from small_workloads import aligned

from tilewright import simulator

#: `data` has this many bytes. Two mbarriers and the allocation's address follow it.
DATA_BYTES = 16384

BEFORE, AFTER = "tcgen05.fence::before_thread_sync;", "tcgen05.fence::after_thread_sync;"
WAIT_LD, WAIT_ST = "tcgen05.wait::ld.sync.aligned;", "tcgen05.wait::st.sync.aligned;"
MEET = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"
RELINQUISH = "@low tcgen05.relinquish_alloc_permit.GROUP.sync.aligned;"
REGISTERS = "{" + ", ".join(f"r{i}" for i in range(32)) + "}"


def alloc(columns=128):
    return f"@low tcgen05.alloc.GROUP.sync.aligned.shared::cta.b32 [slot], {columns};"


def dealloc(columns=128):
    return f"@low tcgen05.dealloc.GROUP.sync.aligned.b32 base, {columns};"


def ld(at="own"):
    return f"tcgen05.ld.sync.aligned.32x32b.x32.b32 {REGISTERS}, [{at}];"


def st(at="own", value="id"):
    return f"tcgen05.st.sync.aligned.32x32b.x32.b32 [{at}], {{{', '.join([value] * 32)}}};"


def commit(barrier="full", mask=None, by="issuer"):
    name = "tcgen05.commit.GROUP.mbarrier::arrive::one.shared::cluster" + ".multicast::cluster" * bool(mask)
    return f"@{by} {name}.b64 [{barrier}]{f', {mask}' if mask else ''};"


def matrix(name, start, leading=128, stride=256, mode=0, extra=0):
    """Sets a register to a shared-memory descriptor. The defaults are those of `unswizzled`."""
    return f"add.u64 {name}, origin, {(start >> 4 | leading << 12 | stride << 28 | 1 << 46 | mode << 61) ^ extra};"


def instruction(m=128, n=32, a=0, b=0, d=1, extra=0):
    return (d << 4 | a << 7 | b << 10 | n >> 3 << 17 | m >> 4 << 24) ^ extra


PLAIN = instruction()


def mma(descriptor=PLAIN, kind="f16", d="base", a="a", rest="0", by="issuer"):
    return f"@{by} tcgen05.mma.GROUP.kind::{kind} [{d}], {a}, b, {descriptor}, {rest};"


def unswizzled(rows):
    """Rows of 32 bytes, as cores of 8 rows by 16 bytes."""
    return np.ascontiguousarray(rows).view(np.uint8).reshape(-1, 8, 2, 16).transpose(0, 2, 1, 3).ravel()


def image(**parts):
    """One CTA's `data`. `a` starts at byte 0, `b` at 4096, and `c` at 8192."""
    data = np.zeros(DATA_BYTES, np.uint8)
    for name, part in parts.items():
        data[4096 * "abc".index(name) :][: part.nbytes] = np.ascontiguousarray(part).view(np.uint8).ravel()
    return data


OPEN = alloc() + RELINQUISH + MEET + "ld.shared.b32 base, [slot]; add.u32 own, base, lanes;"
CLOSE = MEET + dealloc()


def finish(ctas=1):
    """Waits for the issuer's work, and loads the first 32 columns."""
    return commit(mask=3 * (ctas == 2)) + wait("full", 0) + AFTER + ld() + WAIT_LD


def run(*steps, data=None, ctas=1, threads=128, tensor=None, start=OPEN, end=CLOSE, **options):
    """Gives each thread's registers `r0` to `r31`, by CTA and thread. `data` has an `image` for each CTA.

    `GROUP` stands for the `cta_group` of the cluster's size. `issuer` is thread 0 of an even CTA, `leader` that of any,
    and `low` and `high` are warp 0 and the others. `base` is the allocation and `own` the warp's lanes of it. `a` and
    `b` describe those parts of `data`. `full` and `empty` are mbarriers that count 1.
    """
    copy = "".join(
        f"@copies ld.global.v4.b32 {{r0, r1, r2, r3}}, [source + {at}];"
        f"@copies st.shared.v4.b32 [t + {at}], {{r0, r1, r2, r3}};"
        for at in range(0, DATA_BYTES, 2048)
    )
    results = "".join(f"st.global.b32 [mine + {4 * i}], r{i};" for i in range(32))
    ptx = f"""{{
        .reg .b32 id, tid, rank, data, full, empty, slot, base, lanes, own, t, r<32>;
        .reg .b64 a, b, map, mine, origin, source;
        .reg .pred leader, issuer, low, high, first, second, copies, p;
        mov.b32 data, $0; mov.b64 map, $1; mov.b32 tid, %tid.x; mov.b32 rank, %cluster_ctarank;
        mad.lo.u32 id, rank, {threads}, tid; mad.wide.u32 mine, id, 128, $2;
        add.u32 full, data, {DATA_BYTES}; add.u32 empty, full, 8; add.u32 slot, full, 16;
        setp.eq.u32 leader, tid, 0; setp.lt.u32 low, tid, 32; setp.ge.u32 high, tid, 32; setp.lt.u32 copies, tid, 128;
        and.b32 t, rank, 1; setp.eq.u32 first, t, 0; setp.eq.u32 second, t, 1; and.pred issuer, leader, first;
        and.b32 lanes, tid, 96; shl.b32 lanes, lanes, 16;
        bfe.u32 t, data, 4, 14; cvt.u64.u32 origin, t; {matrix("a", 0)} {matrix("b", 4096)}
        mad.wide.u32 source, rank, {DATA_BYTES}, $3; mad.wide.u32 source, tid, 16, source; mad.lo.u32 t, tid, 16, data;
        {copy} {FENCE} {init("full", 1)} {init("empty", 1)} {SYNC}
        {start} {" ".join(steps)} {end} {results} }}""".replace("GROUP", f"cta_group::{min(ctas, 2)}")
    text = f"""
        @shared = external addrspace(3) global [0 x i8]
        define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %data,
            ptr byval([128 x i8]) align 64 "nvvm.grid_constant" %tensor) "nvvm.cluster_dim"="{ctas},1,1" {{
          %map = ptrtoint ptr %tensor to i64
          call void asm sideeffect "{ptx}", "r,l,l,l"(
              ptr addrspace(3) @shared, i64 %map, ptr addrspace(1) %out, ptr addrspace(1) %data)
          ret void
        }}"""
    out = np.zeros((ctas, threads, 32), np.int32)
    data = aligned(np.stack(data or [image()] * ctas))
    tensor = tensor or simulator.TensorMap(np.zeros(4, np.int32), [4])
    simulator.run_llvm(text, "k", (1,), threads, DATA_BYTES + 32, {"out": out, "data": data, "x": tensor}, **options)
    return out


def fault(*steps, **options):
    with pytest.raises(RuntimeError) as raised:
        run(*steps, **options)
    return str(raised.value)
