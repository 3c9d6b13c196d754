// RUN: tile-opt %S/Inputs/matmul.mlir --emit=ptx --target=sm_90a --disable=tensor-copies,roles \
// RUN:   | FileCheck %s --check-prefixes=DOTS,HOPPER
// RUN: tile-opt %S/Inputs/attention.mlir --emit=ptx --target=sm_90a --disable=tensor-copies,roles \
// RUN:   | FileCheck %s --check-prefixes=DOTS,HOPPER
// RUN: tile-opt %S/Inputs/matmul.mlir --emit=ptx --target=sm_80 \
// RUN:   | FileCheck %s --check-prefixes=DOTS,AMPERE --implicit-check-not=wgmma --implicit-check-not=stmatrix
// RUN: tile-opt %S/Inputs/attention.mlir --emit=ptx --target=sm_80 \
// RUN:   | FileCheck %s --check-prefixes=DOTS,AMPERE --implicit-check-not=wgmma --implicit-check-not=stmatrix
// RUN: tile-opt %S/Inputs/softmax.mlir --emit=ptx --target=sm_80 | FileCheck %s --check-prefix=SOFTMAX
// RUN: tile-opt %S/Inputs/softmax.mlir --emit=ptx --target=sm_90a | FileCheck %s --check-prefix=SOFTMAX
// RUN: tile-opt %S/Inputs/softmax.mlir --emit=ptx --num-warps=1 \
// RUN:   | FileCheck %s --check-prefix=ONE-WARP --implicit-check-not=.shared

// DOTS-DAG:   cp.async.{{c[ag]}}.shared.global{{.*}}, 16
// DOTS-DAG:   cp.async.commit_group
// DOTS-DAG:   cp.async.wait_group {{[1-9]}}
// DOTS-DAG:   st.global
// HOPPER-DAG: fence.proxy.async
// HOPPER-DAG: wgmma.fence
// HOPPER-DAG: wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16
// HOPPER-DAG: wgmma.wait_group.sync.aligned {{[[:space:]]*}}0
// AMPERE-DAG: ldmatrix.sync.aligned.m8n8.x4.trans
// AMPERE-DAG: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32

// SOFTMAX: ld.global
// SOFTMAX: st.shared
// SOFTMAX: {{bar(rier)?}}.sync
// SOFTMAX: ld.shared
// SOFTMAX: st.global

// ONE-WARP: ld.global.v4
// ONE-WARP: shfl.sync
// ONE-WARP: st.global.v4
