// RUN: tile-opt %s --tile-gpu-set-target="num-warps=1 num-ctas=2" --tile-gpu-to-llvm \
// RUN:   | FileCheck %s --implicit-check-not=async.bulk

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
!tiled = !tile_gpu.tiled_map<2>
!im2col = !tile_gpu.im2col_map<4>

// Plain, with a predicate, with multicast, and with both.
// CHECK-LABEL: @tiled(
// CHECK-SAME: llvm.byval = !llvm.array<128 x i8>
// CHECK: %[[IF:[0-9]+]] = llvm.{{.*}}%arg0
// CHECK: %[[ONE:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [
// CHECK-SAME: ], [$2, {$3, $4}], [$5 + 0];", "{{[^"]+}}" %[[ONE]],
// CHECK: llvm.cond_br %[[IF]]
// CHECK: %[[THEN:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [
// CHECK-SAME: ], [$2, {$3, $4}], [$5 + 0];", "{{[^"]+}}" %[[THEN]],
// CHECK: %[[ONE:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [
// CHECK-SAME: ], [$2, {$3, $4}], [$5 + 0], $6;", "{{[^"]+}}" %[[ONE]],
// CHECK: llvm.cond_br %[[IF]]
// CHECK: %[[THEN:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [
// CHECK-SAME: ], [$2, {$3, $4}], [$5 + 0], $6;", "{{[^"]+}}" %[[THEN]],
func.func @tiled(%if: i1, %p: !tile.ptr<f16>, %i: i32, %s: i64) {
  %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tiled
  %bar = tile_gpu.alloc {manual, offset = 8192} : !bar
  %b = tile_gpu.alloc {manual, offset = 0} : !swizzled
  tile_gpu.tma_load %m[%i, %i], %bar, %b : !tiled, !bar, !swizzled
  tile_gpu.tma_load %m[%i, %i], %bar, %b if %if : !tiled, !bar, !swizzled
  tile_gpu.tma_load %m[%i, %i], %bar, %b {multicast} : !tiled, !bar, !swizzled
  tile_gpu.tma_load %m[%i, %i], %bar, %b if %if {multicast} : !tiled, !bar, !swizzled
  return
}

// Plain, with a predicate, with multicast, and with both.
// CHECK-LABEL: @im2col(
// CHECK-SAME: llvm.byval = !llvm.array<128 x i8>
// CHECK: %[[IF:[0-9]+]] = llvm.{{.*}}%arg0
// CHECK: %[[ONE:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [
// CHECK-SAME: ], [$2, {$3, $4, $5, $6}], [$7 + 0], {$8, $9};", "{{[^"]+}}" %[[ONE]],
// CHECK: llvm.cond_br %[[IF]]
// CHECK: %[[THEN:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [
// CHECK-SAME: ], [$2, {$3, $4, $5, $6}], [$7 + 0], {$8, $9};", "{{[^"]+}}" %[[THEN]],
// CHECK: %[[ONE:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes.multicast::cluster [
// CHECK-SAME: ], [$2, {$3, $4, $5, $6}], [$7 + 0], {$8, $9}, $10;", "{{[^"]+}}" %[[ONE]],
// CHECK: llvm.cond_br %[[IF]]
// CHECK: %[[THEN:[0-9]+]] = llvm.inline_asm {{.*}}"elect.sync
// CHECK: "@$0 cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes.multicast::cluster [
// CHECK-SAME: ], [$2, {$3, $4, $5, $6}], [$7 + 0], {$8, $9}, $10;", "{{[^"]+}}" %[[THEN]],
func.func @im2col(%if: i1, %p: !tile.ptr<f16>, %i: i32, %s: i64, %o: i16) {
  %m = tile_gpu.make_map %p [%i, %i, %i, %i] [%s, %s, %s]
      {lower = array<i64: -1, -2>, steps = array<i64: 1, 2>, upper = array<i64: 0, -1>} : !tile.ptr<f16> -> !im2col
  %bar = tile_gpu.alloc {manual, offset = 8192} : !bar
  %b = tile_gpu.alloc {manual, offset = 0} : !swizzled
  tile_gpu.tma_load %m[%i, %i, %i, %i] offsets [%o, %o], %bar, %b : !im2col, !bar, !swizzled
  tile_gpu.tma_load %m[%i, %i, %i, %i] offsets [%o, %o], %bar, %b if %if : !im2col, !bar, !swizzled
  tile_gpu.tma_load %m[%i, %i, %i, %i] offsets [%o, %o], %bar, %b {multicast} : !im2col, !bar, !swizzled
  tile_gpu.tma_load %m[%i, %i, %i, %i] offsets [%o, %o], %bar, %b if %if {multicast} : !im2col, !bar, !swizzled
  return
}

// CHECK-LABEL: @innermost_first(
// CHECK: cp.async.bulk.tensor.4d{{.*}}, %arg5, %arg4, %arg3, %arg2, %{{[0-9]+}}, %arg7, %arg6 :
func.func @innermost_first(%p: !tile.ptr<f16>, %s: i64, %n: i32, %h: i32, %w: i32, %c: i32, %dh: i16, %dw: i16) {
  %m = tile_gpu.make_map %p [%n, %n, %n, %n] [%s, %s, %s]
      {lower = array<i64: -1, -2>, steps = array<i64: 1, 2>, upper = array<i64: 0, -1>} : !tile.ptr<f16> -> !im2col
  %bar = tile_gpu.alloc {manual, offset = 8192} : !bar
  %b = tile_gpu.alloc {manual, offset = 0} : !swizzled
  tile_gpu.tma_load %m[%n, %h, %w, %c] offsets [%dh, %dw], %bar, %b : !im2col, !bar, !swizzled
  return
}

// CHECK-LABEL: @stores(
// CHECK: "@$0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$1, {$2, $3}], [$4
// CHECK: "cp.async.bulk.commit_group;"
// CHECK: "@$0 cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [
// CHECK: "cp.async.bulk.commit_group;"
// CHECK: "@$0 cp.reduce.async.bulk.tensor.2d.global.shared::cta.min.bulk_group [
// CHECK: "cp.async.bulk.commit_group;"
// CHECK: "@$0 cp.reduce.async.bulk.tensor.2d.global.shared::cta.max.bulk_group [
// CHECK: "cp.async.bulk.commit_group;"
// CHECK: "cp.async.bulk.wait_group.read 1;"
// CHECK: "cp.async.bulk.wait_group 0;"
func.func @stores(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
  %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tiled
  %b = tile_gpu.alloc {manual, offset = 0} : !swizzled
  tile_gpu.tma_store %m[%i, %i], %b : !tiled, !swizzled
  tile_gpu.tma_store %m[%i, %i], %b combines add : !tiled, !swizzled
  tile_gpu.tma_store %m[%i, %i], %b combines smin : !tiled, !swizzled
  tile_gpu.tma_store %m[%i, %i], %b combines smax : !tiled, !swizzled
  tile_gpu.tma_store_wait pending 1
  tile_gpu.tma_store_wait pending 0 {written}
  return
}

// CHECK-LABEL: @mbarriers(
// CHECK: "@$0 mbarrier.init.shared::cta.b64 [{{[^]]+}}], 2;"
// CHECK: "fence.mbarrier_init.release.cluster;"
// CHECK: "@$0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [{{[^]]+}}], 4096;"
// CHECK: "@$0 mbarrier.arrive.shared::cta.b64 _, [{{[^]]+}}], 3;"
// CHECK: bar.warp.sync
// CHECK: mapa
// CHECK: "@$0 mbarrier.arrive.shared::cluster.b64 _, [{{[^]]+}}], 1;"
// CHECK: "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [{{[^]]+}}];"
// CHECK: done;\0Aagain:\0Ambarrier.try_wait.parity.shared::cta.b64 done,{{.*}}@!done bra.uni again;
// CHECK: @!$0 bra.uni over;{{.*}}mbarrier.try_wait.parity.shared::cta.b64{{.*}}over:
// CHECK: "@$0 mbarrier.inval.shared::cta.b64 [{{[^]]+}}];"
func.func @mbarriers(%i: i32, %if: i1) {
  %bar = tile_gpu.alloc {manual, offset = 0} : !bar
  tile_gpu.mbarrier_init %bar count 2 : !bar
  tile_gpu.mbarrier_expect %bar bytes 4096 : !bar
  tile_gpu.mbarrier_arrive %bar count 3 : !bar
  tile_gpu.mbarrier_arrive %bar count 1 if %if {each_cta, each_warp} : !bar
  tile_gpu.mbarrier_track_copies %bar : !bar
  tile_gpu.mbarrier_wait %bar, %i : !bar
  tile_gpu.mbarrier_wait %bar, %i if %if : !bar
  tile_gpu.mbarrier_invalidate %bar : !bar
  return
}
