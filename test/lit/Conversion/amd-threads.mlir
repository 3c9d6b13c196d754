// RUN: tile-opt %s --split-input-file --target=gfx942 --num-warps=1 --tile-pipeline --tile-gpu-pipeline \
// RUN:   --tile-lowering-pipeline --verify-diagnostics | FileCheck %s --check-prefixes=CHECK,CDNA,GFX942
// RUN: tile-opt %s --split-input-file --target=gfx950 --num-warps=1 --tile-pipeline --tile-gpu-pipeline \
// RUN:   --tile-lowering-pipeline --verify-diagnostics | FileCheck %s --check-prefixes=CHECK,CDNA,GFX950
// RUN: tile-opt %s --split-input-file --target=gfx1250 --num-warps=1 --tile-pipeline --tile-gpu-pipeline \
// RUN:   --tile-lowering-pipeline --verify-diagnostics | FileCheck %s --check-prefixes=CHECK,GFX1250

// CHECK-LABEL: llvm.func amdgpu_kernelcc @the_grid(
// CDNA-SAME:    "amdgpu-flat-work-group-size", "64,64"
// GFX1250-SAME: "amdgpu-flat-work-group-size", "32,32"
// CHECK:        llvm.amdgcn.workgroup.id.y
// CHECK:        llvm.amdgcn.implicitarg.ptr
func.func @the_grid(%out: !tile.ptr<i32>) {
  %id = tile.program_id 1
  %count = tile.num_programs 2
  %sum = arith.addi %id, %count : i32
  tile.store %out, %sum : !tile.ptr<i32>
  return
}

// -----

// CHECK-LABEL: @a_wave_folds_without_memory(
// CHECK-DAG:   llvm.amdgcn.update.dpp
// CDNA-DAG:    llvm.amdgcn.ds.swizzle
// GFX942-DAG:  llvm.amdgcn.ds.bpermute
// GFX950-DAG:  llvm.amdgcn.permlane32.swap
// GFX1250-DAG: llvm.amdgcn.permlanex16
// CHECK-NOT:   s.barrier
// CHECK:       llvm.return
func.func @a_wave_folds_without_memory(%out: !tile.ptr<i32>) {
  %i = tile.arange 0 : tensor<64xi32>
  %sum = tile.reduce %i axis 0 : tensor<64xi32> -> i32 {
  ^bb0(%left: i32, %right: i32):
    %both = arith.addi %left, %right : i32
    tile.yield %both : i32
  }
  tile.store %out, %sum : !tile.ptr<i32>
  return
}

// -----

// CHECK-LABEL: @an_ordered_atomic_is_fenced(
// CHECK: llvm.fence syncscope("agent")
// CHECK: llvm.atomicrmw fadd {{.*}} syncscope("agent") monotonic
// CHECK: llvm.cmpxchg {{[^(]*}} monotonic monotonic
// CHECK: llvm.fence acq_rel
func.func @an_ordered_atomic_is_fenced(%p: !tile.ptr<f32>, %q: !tile.ptr<i32>, %x: f32, %y: i32) {
  %a = tile.atomic add release gpu %p, %x : !tile.ptr<f32>
  %b = tile.atomic cas acquire sys %q, %y expected %y : !tile.ptr<i32>
  tile.store %q, %b : !tile.ptr<i32>
  return
}

// -----

// CHECK-LABEL: @math_that_llvm_lacks_comes_from_ocml(
// CHECK: llvm.exp2
// CHECK: llvm.call @__ocml_sin_f32
// CHECK: llvm.call @__ocml_pow_f32
// CHECK: llvm.call @__ocml_exp_f64
func.func @math_that_llvm_lacks_comes_from_ocml(%out: !tile.ptr<f64>, %x: f32) {
  %a = math.exp2 %x : f32
  %b = math.sin %a : f32
  %c = math.powf %b, %x : f32
  %wide = arith.extf %c : f32 to f64
  %d = math.exp %wide : f64
  tile.store %out, %d : !tile.ptr<f64>
  return
}

// -----

// CHECK-LABEL: @fnuz_is_native_on_one_chip(
// GFX942:      llvm.amdgcn.cvt.pk.fp8.f32
// GFX950-NOT:  llvm.amdgcn.cvt
// GFX1250-NOT: llvm.amdgcn.cvt
// CHECK:       llvm.return
func.func @fnuz_is_native_on_one_chip(%out: !tile.ptr<f8E4M3FNUZ>, %x: f32) {
  %y = arith.truncf %x : f32 to f8E4M3FNUZ
  tile.store %out, %y : !tile.ptr<f8E4M3FNUZ>
  return
}

// -----

// CHECK-LABEL: @ocp_is_native_on_the_others(
// GFX942-NOT: llvm.amdgcn.cvt
// GFX950:     llvm.amdgcn.cvt.pk.bf8.f32
// GFX1250:    llvm.amdgcn.cvt.pk.bf8.f32
// CHECK:      llvm.return
func.func @ocp_is_native_on_the_others(%out: !tile.ptr<f8E5M2>, %x: f32) {
  %y = arith.truncf %x : f32 to f8E5M2
  tile.store %out, %y : !tile.ptr<f8E5M2>
  return
}

// -----

// CHECK-LABEL: @the_host_prints(
// CHECK: llvm.call @__ockl_printf_begin
// CHECK: llvm.call @__ockl_printf_append_string_n
// CHECK: llvm.call @__ockl_printf_append_args
// CHECK: llvm.call @__ockl_fprintf_stderr_begin
// CHECK: llvm.trap
func.func @the_host_prints(%x: i32, %ok: i1) {
  tile.print "x" %x : i32
  tile.assert "not ok" %ok : i1
  return
}

// -----

func.func @ptx(%x: i32) {
  // expected-error @below {{has NVIDIA's PTX ('add.s32')}}
  %y = tile.inline_asm "add.s32 $0, $1, 1;" "=r,r" pack 1 (%x) : (i32) -> i32
  return
}

// -----

func.func @letter(%x: f32) {
  // expected-error @below {{has the constraint '=f', which AMDGCN does not take here}}
  %y = tile.inline_asm "v_mov_b32 $0, $1" "=f,f" pack 1 (%x) : (f32) -> f32
  return
}
