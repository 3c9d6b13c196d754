// The RUN line fills in the value that the sum starts at.
// DEFINE: %{start} = 0.0
// DEFINE: %{target} =
// DEFINE: %{roles} =
// DEFINE: %{check} = sed -e 's/<START>/<%{start}>/' %s | tile-opt --tile-gpu-set-target="target=sm_100a %{target}" \
// DEFINE:   --tile-gpu-select-tensor-mma --tile-gpu-keep-accumulators --tile-gpu-choose-boxes --tile-gpu-copy-async \
// DEFINE:   --tile-gpu-assign-roles="%{roles}" 2>&1 | FileCheck %s --check-prefixes

// RUN: %{check}=THREE
// THREE: remark: another warp starts the products, into two accumulators in turn
// THREE: tile_gpu.alloc slots 2 {manual} : {{.*}}, cells>
// THREE: tile_gpu.roles warps [1, 1]
// THREE-NOT: tile_gpu.tensor_mma
// THREE:   tile_gpu.mbarrier_wait
// THREE:   tile_gpu.tensor_load
// THREE:   tile_gpu.mbarrier_arrive {{.*}} {each_warp}
// THREE: }, {
// THREE:   tile_gpu.mbarrier_expect %{{.*}} bytes 49152
// THREE-COUNT-2: tile_gpu.tma_load
// THREE: }, {
// THREE:   tile_gpu.mbarrier_wait
// THREE:   scf.for
// THREE:     tile_gpu.mbarrier_wait
// THREE-NEXT: tile_gpu.tensor_mma {{.*}} accumulates %{{.*}} {manual}
// THREE:     tile_gpu.tensor_commit
// THREE:     scf.yield
// THREE:   tile_gpu.tensor_commit

// REDEFINE: %{roles} = persists=false
// RUN: %{check}=ONCE
// ONCE: remark: another warp starts the products, into one accumulator

// REDEFINE: %{target} = num-ctas=2
// RUN: %{check}=PAIR
// PAIR: remark: a pair of CTAs makes this product
// PAIR: tile_gpu.alloc slots {{[0-9]+}} {manual} : !tile_gpu.buffer<i64, {{.*}}, pair>
// PAIR: tile_gpu.roles warps [1, 1]
// PAIR: tile_gpu.mbarrier_expect %{{.*}} bytes 24576 : {{.*}}, pair>
// PAIR: tile_gpu.tensor_mma {{.*}} {manual, pair}

// REDEFINE: %{start} = 1.0
// RUN: %{check}=NO-PAIR --implicit-check-not=tile_gpu.roles
// NO-PAIR: also load: a pair's roles need operands that TMA brings and only products read

// REDEFINE: %{target} = num-stages=4
// RUN: %{check}=TWO --implicit-check-not="another warp"
// TWO: tile_gpu.roles warps [1]
// TWO:   tile_gpu.tensor_store
// TWO:   tile_gpu.mbarrier_wait {{.*}} {first_warp}
// TWO-NEXT: tile_gpu.tensor_mma
// TWO:   tile_gpu.tensor_commit
// TWO: }, {

!left = tensor<256x64x!tile.ptr<f16>>
!right = tensor<64x128x!tile.ptr<f16>>
!outputs = tensor<256x128x!tile.ptr<f32>>
!sums = tensor<256x128xf32>
!map = !tile_gpu.tiled_map<2>
#halves = #tile.access<axis = 1, run = 64, width = 8>

func.func @product(%a: !tile.ptr<f16>, %b: !tile.ptr<f16>, %c: !tile.ptr<f32>, %n: i32, %pitch: i64) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %start = arith.constant dense<START> : !sums
  %id = tile.program_id 0
  %as = tile.splat %a : !left
  %bs = tile.splat %b : !right
  %cs = tile.splat %c : !outputs
  %ma = tile_gpu.make_map %a [%n, %n] [%pitch] : !tile.ptr<f16> -> !map
  %mb = tile_gpu.make_map %b [%n, %n] [%pitch] : !tile.ptr<f16> -> !map
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %start) -> !sums : i32 {
    %pa = tile_gpu.box_pointers %as, %ma[%id, %k] : !left, !map
    %pb = tile_gpu.box_pointers %bs, %mb[%k, %c0] : !right, !map
    %x = tile.load %pa {access = #halves} : !left
    %y = tile.load %pb {access = #halves} : !right
    %d = tile.dot %x, %y, %acc : tensor<256x64xf16>, tensor<64x128xf16> -> !sums
    scf.yield %d : !sums
  }
  tile.store %cs, %sum : !outputs
  return
}
