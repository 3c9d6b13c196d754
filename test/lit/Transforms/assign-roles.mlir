// The RUN line fills in the kernel's two gaps, and the end of its loop. There, ~ stands for the sign of a value.
// DEFINE: %{inside} =
// DEFINE: %{after} =
// DEFINE: %{end} = ~n
// DEFINE: %{target} = num-stages=8
// DEFINE: %{roles} =
// DEFINE: %{map} =
// DEFINE: %{check} = sed -e 's/INSIDE$/%{inside}/' -e 's/AFTER$/%{after}/' -e 's/to END/to %{end}/' -e 's/ MAP / %{map} /' -e 'y/~/%/' %s \
// DEFINE:   | tile-opt --tile-gpu-set-target="%{target}" --tile-gpu-select-mma --tile-gpu-choose-boxes --tile-gpu-pass-stores \
// DEFINE:     --tile-gpu-copy-async --tile-gpu-assign-roles="%{roles}" --tile-gpu-store-boxes=scratch-bytes=8192 2>&1 | FileCheck %s --check-prefixes

// RUN: %{check}=SPLIT
// SPLIT: remark: one more warp makes this loop's loads, with 8 stages
// SPLIT: remark: the kernel is persistent
// SPLIT: tile_gpu.assumptions = ["roles", "apart($0, $2)", "roles", "apart($1, $2)", "persistence",
// SPLIT-SAME: tile_gpu.persistent, {{.*}} tile_gpu.total_warps = 5
// SPLIT-COUNT-2: tile_gpu.alloc slots 8 {manual} : !tile_gpu.buffer<f16
// SPLIT: tile_gpu.roles warps [1] registers [40] {
// SPLIT-NEXT: %[[OUT:.*]] = tile_gpu.alloc
// SPLIT: %[[ME:.*]], %[[ALL:.*]] = tile_gpu.worker
// SPLIT: scf.for %{{.*}} = %[[ME]] to %{{.*}} step %[[ALL]] iter_args(%[[COUNT:.*]] = %c0_i32{{.*}})
// SPLIT:   scf.for {{.*}} = %[[COUNT]])
// SPLIT:     tile_gpu.next_slot %{{.*}} of 16
// SPLIT:     tile_gpu.mbarrier_wait
// SPLIT-NEXT: tile_gpu.mma "wgmma
// SPLIT:     tile_gpu.mma_wait pending 1
// SPLIT:     %[[PREVIOUS:.*]] = tile_gpu.slot %{{.*}}[%{{.*}} + 7]
// SPLIT-NEXT: tile_gpu.mbarrier_arrive %[[PREVIOUS]] count 1 if %{{.*}} {each_warp}
// SPLIT:   tile_gpu.mbarrier_arrive
// SPLIT:   tile_gpu.tma_store_wait pending 0
// SPLIT-NEXT: tile_gpu.shared_store %{{.*}}, %[[OUT]] at [0, 0]
// SPLIT:   tile_gpu.tma_store %
// SPLIT:   tile_gpu.shared_store %{{.*}}, %[[OUT]] at [0, 32]
// SPLIT: tile_gpu.end_role
// SPLIT-NOT: tensor<
// SPLIT:     tile_gpu.mbarrier_wait
// SPLIT-NEXT: tile_gpu.mbarrier_expect %{{.*}} bytes 16384
// SPLIT-COUNT-2: tile_gpu.tma_load
// SPLIT: tile_gpu.end_role

// REDEFINE: %{roles} = persists=false
// RUN: %{check}=ROLES --implicit-check-not=persistent
// ROLES: tile_gpu.roles
// REDEFINE: %{roles} = obstacle=why
// RUN: %{check}=OBSTACLE --implicit-check-not=tile_gpu.roles
// OBSTACLE: remark: the warps that multiply also load: why
// REDEFINE: %{roles} =
// REDEFINE: %{end} = ~id
// RUN: %{check}=UNEQUAL
// UNEQUAL: not made persistent: its programs may have unequal work
// REDEFINE: %{end} = ~n

// REDEFINE: %{roles} = multicasts=true
// RUN: %{check}=ROLES --implicit-check-not=partners
// REDEFINE: %{map} = {inferred}
// RUN: %{check}=PARTNERS
// PARTNERS: remark: two neighbouring programs each load half of any tile that both want
// PARTNERS: tile_gpu.partners
// PARTNERS: tile_gpu.mbarrier_init %{{.*}} count 8
// PARTNERS: tile_gpu.mbarrier_arrive %[[EMPTY:.*]] count 1 if %{{.*}} {each_cta, each_warp}
// PARTNERS: tile_gpu.mbarrier_arrive %[[EMPTY]] count 2 if %{{.*}} {each_warp}
// PARTNERS: tile_gpu.end_role
// PARTNERS: arith.cmpi eq
// PARTNERS: tile_gpu.tma_load {{.*}} if %[[AGREE:[0-9]+]] {multicast}
// PARTNERS: %[[DIFFERS:.*]] = arith.xori %[[AGREE]], %true
// PARTNERS-NEXT: tile_gpu.tma_load {{.*}} if %[[DIFFERS]] :
// REDEFINE: %{map} =
// REDEFINE: %{roles} =

// REDEFINE: %{target} = num-stages=30
// RUN: %{check}=FEWER
// FEWER: with 13 stages, since 30 do not fit in shared memory
// REDEFINE: %{target} = num-stages=1
// RUN: %{check}=ONE
// ONE: also load: it has only one stage
// REDEFINE: %{target} = num-stages=8 num-warps=16
// RUN: %{check}=WARPS
// WARPS: also load: more than 8 warps leave too few registers
// REDEFINE: %{target} = num-stages=3
// RUN: %{check}=SMALL
// SMALL: also load: several programs fit on a processor
// SMALL: tile_gpu.has_neighbours
// REDEFINE: %{roles} = is-alone=true
// RUN: %{check}=ROLES
// REDEFINE: %{roles} =

// REDEFINE: %{inside} = tile.store ~c, ~nought : !tile.ptr<f32>
// RUN: %{check}=STORES
// STORES: TMA does not make this store: the kernel has other accesses to this array
// STORES: this loop's loads may pass its stores
// STORES: tile_gpu.assumptions = ["tensor-copies", "apart($0, $2)", "tensor-copies", "apart($1, $2)",
// STORES-SAME: "passing-stores", "apart($0, $2)", "passing-stores", "apart($1, $2)"]
// STORES: tile.store %arg2, %{{.*}} {tile_gpu.unread}
// REDEFINE: %{inside} = tile.store ~b, ~half : !tile.ptr<f16>
// RUN: %{check}=HELD --implicit-check-not=unread
// HELD: TMA does not make this load: the kernel also stores to this array

// REDEFINE: %{target} = num-stages=8
// REDEFINE: %{inside} = tile.barrier
// RUN: %{check}=BARRIER
// BARRIER: TMA does not make this load: it has a barrier
// BARRIER: also load: it has a barrier
// REDEFINE: %{inside} = tile.print "x"
// RUN: %{check}=PRINTS
// PRINTS: also load: it prints or asserts
// REDEFINE: %{inside} =
// REDEFINE: %{after} = tile.store ~a, ~half : !tile.ptr<f16>
// RUN: %{check}=SAME
// SAME: TMA does not make this load: the kernel also stores to this array
// SAME: also load: it stores to an array that it loads from
// REDEFINE: %{after} = tile.store ~unknown, ~half : !tile.ptr<f16>
// RUN: %{check}=UNKNOWN
// UNKNOWN: TMA does not make this store: some pointers come from memory
// UNKNOWN: also load: some of its pointers come from memory
// UNKNOWN: tile.store %{{.*}} : !tile.ptr<f16>
// UNKNOWN-NEXT: tile_gpu.async_fence {global}
// UNKNOWN-NEXT: tile_gpu.barrier

!pointers = tensor<64x64x!tile.ptr<f16>>
!outputs = tensor<64x64x!tile.ptr<f32>>
!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>
!map = !tile_gpu.tiled_map<2>
#halves = #tile.access<axis = 1, run = 64, width = 8>
#sums = #tile.access<axis = 1, run = 64, width = 4>

func.func @product(%a: !tile.ptr<f16>, %b: !tile.ptr<f16>, %c: !tile.ptr<f32>, %n: i32, %pitch: i64) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %half = arith.constant 0.0 : f16
  %nought = arith.constant 0.0 : f32
  %zero = arith.constant dense<0.0> : !sums
  %id = tile.program_id 0
  %unknown = tile.ptr_cast %pitch : i64 -> !tile.ptr<f16>
  %as = tile.splat %a : !pointers
  %bs = tile.splat %b : !pointers
  %cs = tile.splat %c : !outputs
  %ma = tile_gpu.make_map %a [%n, %n] [%pitch] MAP : !tile.ptr<f16> -> !map
  %mb = tile_gpu.make_map %b [%n, %n] [%pitch] MAP : !tile.ptr<f16> -> !map
  %mc = tile_gpu.make_map %c [%n, %n] [%pitch] : !tile.ptr<f32> -> !map
  %sum = scf.for %k = %c0 to END step %c64 iter_args(%acc = %zero) -> !sums : i32 {
    %pa = tile_gpu.box_pointers %as, %ma[%id, %k] : !pointers, !map
    %pb = tile_gpu.box_pointers %bs, %mb[%k, %c0] : !pointers, !map
    %x = tile.load %pa {access = #halves} : !pointers
    %y = tile.load %pb {access = #halves} : !pointers
    %d = tile.dot %x, %y, %acc : !halves, !halves -> !sums
    INSIDE
    scf.yield %d : !sums
  }
  %pc = tile_gpu.box_pointers %cs, %mc[%id, %c0] : !outputs, !map
  tile.store %pc, %sum {access = #sums} : !outputs
  AFTER
  return
}
