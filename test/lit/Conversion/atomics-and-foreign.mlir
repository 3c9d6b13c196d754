// RUN: tile-opt %s --split-input-file --tile-pipeline --tile-gpu-pipeline --tile-lowering-pipeline --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: @an_unused_sum_is_one_fence_and_vectors
// CHECK:         fence.acq_rel.gpu
// CHECK-COUNT-2: red.relaxed.gpu.global.add.v4.f32
// CHECK-NOT:     fence
// CHECK:         llvm.return
func.func @an_unused_sum_is_one_fence_and_vectors(%base: !tile.ptr<f32> {tile.divisibility = 16}, %x: f32) {
  %i = tile.arange 0 : tensor<1024xi32>
  %start = tile.splat %base : tensor<1024x!tile.ptr<f32>>
  %p = tile.addptr %start, %i : tensor<1024x!tile.ptr<f32>>, tensor<1024xi32>
  %v = tile.splat %x : tensor<1024xf32>
  %old = tile.atomic add acq_rel gpu %p, %v : tensor<1024x!tile.ptr<f32>>
  return
}

// -----

// CHECK-LABEL: @one_thread_swaps_and_all_learn_the_result
// CHECK: @${{[0-9]}} atom.relaxed.sys.global.cas.b32
// CHECK: fence.acq_rel.sys
// CHECK: st.shared
// CHECK: barrier
// CHECK: ld.shared
func.func @one_thread_swaps_and_all_learn_the_result(%p: !tile.ptr<i32>, %out: !tile.ptr<i32>, %x: i32, %y: i32) {
  %old = tile.atomic cas acquire sys %p, %x expected %y : !tile.ptr<i32>
  tile.store %out, %old : !tile.ptr<i32>
  return
}

// -----

// CHECK-LABEL: @halves_share_a_register
// CHECK: llvm.inline_asm {{.*}}"neg.f16x2 $0, $1;", "=r,r" %{{.*}} : (i32) -> i32
// CHECK-NOT: neg.f16x2
func.func @halves_share_a_register(%x: f16) {
  %v = tile.splat %x : tensor<256xf16>
  %y = tile.inline_asm "neg.f16x2 $0, $1;" "=r, r" pack 2 (%v) : (tensor<256xf16>) -> tensor<256xf16>
  return
}

// -----

// CHECK: llvm.mlir.global {{.*}}("pid (%u, %u, %u) idx (%2u)%s%lld\0A\00")
// CHECK: llvm.mlir.global {{.*}}(" 100%n \00")
// CHECK: llvm.call @vprintf
// CHECK: llvm.call @__assertfail
func.func @a_prefix_is_no_format(%ok: i1) {
  %i = tile.arange 0 : tensor<20xi32>
  tile.print " 100%n " %i : tensor<20xi32>
  tile.assert "not ok" %ok : i1
  return
}

// -----

func.func @narrow(%x: i64) {
  // expected-error @below {{has the constraint 'r' of 32 bits for a value of 64}}
  %y = tile.inline_asm "mov.b32 $0, $1;" "=r,r" pack 1 (%x) : (i64) -> i32
  return
}

// -----

func.func @letter(%x: i32) {
  // expected-error @below {{has the constraint '=v', which PTX does not take here}}
  %y = tile.inline_asm "v_mov_b32 $0, $1" "=v,v" pack 1 (%x) : (i32) -> i32
  return
}

// -----

func.func @number(%x: i32) {
  // expected-error @below {{names $2, but has 2 operands}}
  %y = tile.inline_asm "add.s32 $0, $1, $2;" "=r,r" pack 1 (%x) : (i32) -> i32
  return
}

// -----

func.func @two_types(%x: i32, %y: f32) {
  %a = tile.extern_call "f"(%x) : (i32) -> i32
  // expected-error @below {{cannot call 'f': the name is taken, or has other types}}
  %b = tile.extern_call "f"(%y) : (f32) -> i32
  return
}
