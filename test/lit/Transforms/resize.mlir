// DEFINE: %{resize} = tile-opt --tile-gpu-set-target --tile-gpu-resize
// RUN: sed s/WIDTH/8192/g %s | %{resize} 2>&1 | FileCheck %s --check-prefix=FITS --implicit-check-not=remark
// RUN: sed s/WIDTH/131072/g %s | %{resize} 2>&1 | FileCheck %s --check-prefix=CLUSTER
// RUN: sed s/WIDTH/32768/g %s | tile-opt --tile-gpu-set-target=target=sm_80 --tile-gpu-resize 2>&1 | FileCheck %s --check-prefix=WARPS
// RUN: sed 's/WIDTH/131072/g; s/^.. ASM//' %s | %{resize} 2>&1 | FileCheck %s --check-prefix=KEPT

// FITS: tile_gpu.num_warps = 4
// CLUSTER: remark: the tiles that live here take 512 KiB of registers, so a program runs on 8 CTAs of 8 warps
// CLUSTER: tile_gpu.max_registers = 80 : i64, tile_gpu.num_ctas = 8 : i32, tile_gpu.num_warps = 8
// WARPS: so a program runs on 1 CTA of 16 warps
// KEPT: but the program keeps its threads: it has impure assembly
// KEPT: attributes {tile_gpu.num_warps = 4
func.func @row(%x: !tile.ptr<f32>) {
  %p = tile.splat %x : tensor<WIDTHx!tile.ptr<f32>>
  %v = tile.load %p : tensor<WIDTHx!tile.ptr<f32>>
// ASM %w = tile.inline_asm "mov.u32 $0, 1;" "=r" pack 1 () : () -> i32
  tile.store %p, %v : tensor<WIDTHx!tile.ptr<f32>>
  return
}
