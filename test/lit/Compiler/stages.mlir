// RUN: tile-opt %s --emit=tile -o %t.tile
// RUN: tile-opt %s --emit=tile_gpu | tile-opt | FileCheck %s --check-prefix=GPU
// RUN: tile-opt %s --emit=llir | opt -S -passes=verify | FileCheck %s --check-prefix=LLIR
// RUN: tile-opt %t.tile --emit=ptx --target=sm_80 --num-warps=2 | FileCheck %s --check-prefix=PTX
// RUN: tile-opt %s --emit=recipe --num-warps=2 | FileCheck %s --check-prefix=RECIPE
// RUN: tile-opt %s --tile-pipeline --tile-gpu-pipeline --tile-lowering-pipeline | FileCheck %s --check-prefix=PASSES

// GPU: tile_gpu.shared_bytes = 0
// LLIR: define ptx_kernel void @kernel_kopiC3A9r(
// PASSES: llvm.func

// PTX: .target sm_80{{$}}
// PTX: .entry kernel_kopiC3A9r(
// PTX: .reqntid 64
// PTX: .loc {{[0-9]+}} 5 9
// PTX: ld.global.v4
// PTX: st.global.v4
// PTX: .file {{.*}}copy.py"

// RECIPE-DAG: "name":"kopiér"
// RECIPE-DAG: "entry":"kernel_kopiC3A9r"
// RECIPE-DAG: "name":"source"
// RECIPE-DAG: "name":"arg1"
// RECIPE-DAG: "threads":64

!pointers = tensor<512x!tile.ptr<f32>>

func.func @"kopiér"(%from: !tile.ptr<f32> {tile.divisibility = 16} loc("source"),
                    %to: !tile.ptr<f32> {tile.divisibility = 16}) {
  %i = tile.arange 0 : tensor<512xi32>
  %0 = tile.splat %from : !pointers
  %1 = tile.addptr %0, %i : !pointers, tensor<512xi32>
  %x = tile.load %1 : !pointers loc("copy.py":5:9)
  %2 = tile.splat %to : !pointers
  %3 = tile.addptr %2, %i : !pointers, tensor<512xi32>
  tile.store %3, %x : !pointers
  return
}
