// RUN: tile-opt %s --target=gfx1250 --num-warps=1 --emit=llir | FileCheck %s

!padded = !tile_gpu.buffer<f16, #tile_gpu.shared<16x32, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0],
    gaps = 8 every 64>>
!rows = !tile_gpu.buffer<f16, #tile_gpu.shared<16x32, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0],
    gaps = 8 every 32>>
!line = !tile_gpu.buffer<f16, #tile_gpu.shared<64, atom = 2, offsets = [[1]], order = [0]>>
!cube = !tile_gpu.buffer<f16, #tile_gpu.shared<2x3x4x5x6, atom = 1x1x1x1x2, offsets = [[0, 0, 0, 0, 1]], order = [4, 3, 2, 1, 0]>>
!matrix = !tile_gpu.tiled_map<2>

func.func @moves(%p: !tile.ptr<f16>, %if: i1) {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c40 = arith.constant 40 : i32
  %c50 = arith.constant 50 : i32
  %pitch = arith.constant 64 : i64
  %plane = arith.constant 4096 : i64
  %matrix = tile_gpu.make_map %p [%c50, %c40] [%pitch] : !tile.ptr<f16> -> !matrix
  %vector = tile_gpu.make_map %p [%c50] [] : !tile.ptr<f16> -> !tile_gpu.tiled_map<1>
  %five = tile_gpu.make_map %p [%c50, %c40, %c50, %c40, %c50] [%plane, %pitch, %plane, %pitch]
      : !tile.ptr<f16> -> !tile_gpu.tiled_map<5>
  %padded = tile_gpu.alloc {manual} : !padded
  %rows = tile_gpu.alloc {manual} : !rows
  %line = tile_gpu.alloc {manual} : !line
  %cube = tile_gpu.alloc {manual} : !cube

  // 48 rows of 40 are left, and 4 words follow each 32. MLIR's amdgpu dialect gives the same words: 0x07110000,
  // 0x00280000, 0x00300000, 0x00200000, 16 and 64. The predicate is the count, with no branch.
  // CHECK:      %[[COUNT:.*]] = zext i1
  // CHECK:      insertelement <4 x i32> {{.*}}, i32 %[[COUNT]], i64 0
  // CHECK-NOT:  br
  // CHECK:      @llvm.amdgcn.tensor.load.to.lds.d2(
  // CHECK-SAME:   <i32 118554624, i32 2621440, i32 3145728, i32 2097152, i32 16, i32 64, i32 0, i32 0>
  // CHECK-NEXT: @llvm.amdgcn.sched.barrier(i32 0)
  tile_gpu.box_copy %matrix[%c2, %c0], %padded if %if : !matrix, !padded
  tile_gpu.copy_commit

  // One row of 64, with 48 left.
  // CHECK:      @llvm.amdgcn.tensor.load.to.lds.d2(
  // CHECK-SAME:   <i32 65536, i32 3145728, i32 65536, i32 4194304, i32 1, i32 0, i32 0, i32 0>
  tile_gpu.box_copy %vector[%c2], %line : !tile_gpu.tiled_map<1>, !line

  // CHECK:      @llvm.amdgcn.tensor.load.to.lds(
  // CHECK-SAME:   <i32 65536, i32 3276800, i32 2621440, i32 393216, i32 262149, i32 64, i32 268435456, i32 0>
  // CHECK-SAME:   <i32 50, i32 40, i32 64, i32 196608>, <4 x i32> <i32 4096, i32 3145728, i32 131072, i32 0>
  tile_gpu.box_copy %five[%c2, %c0, %c0, %c0, %c0], %cube : !tile_gpu.tiled_map<5>, !cube
  tile_gpu.copy_commit

  // The newest group has two instructions.
  // CHECK:      @llvm.amdgcn.s.wait.tensorcnt(i16 2)
  tile_gpu.copy_wait pending 1

  // A store does not pad: its rows are 40 wide, of which 32 are in the array.
  // CHECK:      @llvm.amdgcn.tensor.store.from.lds.d2(
  // CHECK-SAME:   <i32 65536, i32 2097152, i32 3145728, i32 2621440, i32 16, i32 64, i32 0, i32 0>
  tile_gpu.tma_store %matrix[%c2, %c0], %rows : !matrix, !rows

  // The store is in no group of copies, but the counter has it.
  // CHECK:      @llvm.amdgcn.s.wait.tensorcnt(i16 1)
  // CHECK:      @llvm.amdgcn.s.wait.tensorcnt(i16 0)
  tile_gpu.copy_wait pending 0
  tile_gpu.tma_store_wait pending 0

  // 64 cache lines, for 32 threads.
  // CHECK-COUNT-2: call void @llvm.amdgcn.global.prefetch(
  // CHECK-NOT:     call void @llvm.amdgcn.global.prefetch(
  tile_gpu.box_prefetch %matrix[%c2, %c0] [64, 32] if %if : !matrix
  return
}
