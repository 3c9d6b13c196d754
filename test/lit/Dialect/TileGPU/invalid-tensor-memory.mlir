// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{only an mbarrier can serve a pair}}
!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>, pair>

// -----

// expected-error @below {{a buffer in tensor memory has two axes}}
!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<128, atom = 1, offsets = [], order = [0]>, cells>

// -----

// expected-error @below {{holds numbers of up to 32 bits, and scales of 8}}
!buffer = !tile_gpu.buffer<f64, #tile_gpu.shared<128x8, atom = 1x1, offsets = [], order = [1, 0]>, cells>

// -----

// expected-error @below {{holds numbers of up to 32 bits, and scales of 8}}
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>, scales>

// -----

// expected-error @below {{must be a block whose extents are powers of two}}
!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<256x8, atom = 1x1, offsets = [], order = [1, 0], ctas = [[1, 0]]>, cells>

// -----

// expected-error @below {{needs more than 32 rows in each CTA}}
!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<32x8, atom = 1x1, offsets = [], order = [1, 0]>, cells>

// -----

// expected-error @below {{must fill whole cells}}
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<128x1, atom = 1x1, offsets = [], order = [1, 0]>, packed>

// -----

!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @load_shape(%sums: !sums) {
  // expected-error @below {{needs a tile of the buffer's shape and type}}
  %x = tile_gpu.tensor_load %sums : !sums -> tensor<128x8xf32>
  return
}

// -----

!x = tensor<128x16xi32>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @store_type(%x: !x, %sums: !sums) {
  // expected-error @below {{needs a tile of the buffer's shape and type}}
  tile_gpu.tensor_store %x, %sums : !x, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>>
func.func @load_from_shared_memory(%a: !a) {
  // expected-error @below {{must be buffer in tensor memory}}
  %x = tile_gpu.tensor_load %a : !a -> tensor<128x16xf32>
  return
}

// -----

!from = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!to = !tile_gpu.buffer<f16, #tile_gpu.shared<128x32, atom = 1x1, offsets = [], order = [1, 0]>, packed>
func.func @copy_shape(%from: !from, %to: !to) {
  // expected-error @below {{to a buffer of the same shape, type and shares}}
  tile_gpu.tensor_copy %from, %to : !from, !to
  return
}

// -----

!from = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!to = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @copy_to_half_cells(%from: !from, %to: !to) {
  // expected-error @below {{to cells that it fills}}
  tile_gpu.tensor_copy %from, %to : !from, !to
  return
}

// -----

!from = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>>
!to = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>, scales>
func.func @copy_scales_by_rows(%from: !from, %to: !to) {
  // expected-error @below {{copies scales in chunks of 128 rows by 4}}
  tile_gpu.tensor_copy %from, %to : !from, !to
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<128x128,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, packed>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @right_operand_in_tensor_memory(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{the right one in shared memory}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<bf16, #tile_gpu.shared<16x16,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @unlike_types(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{has no instruction that adds 'f16' times 'bf16' to 'f32'}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16,
    atom = 1x1, offsets = [], order = [1, 0], ctas = [[64, 0]]>, cells>
func.func @pair_of_64_rows_each(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{cannot split this tile across a pair}}
  tile_gpu.tensor_mma %a, %b, %sums {pair} : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<256x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<256x16,
    atom = 1x1, offsets = [], order = [1, 0], ctas = [[128, 0]]>, cells>
func.func @pair_with_whole_operands(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{needs a pair to share out the rows of its left operand}}
  tile_gpu.tensor_mma %a, %b, %sums {pair} : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<256x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<256x16,
    atom = 1x1, offsets = [], order = [1, 0], ctas = [[128, 0]]>, cells>
func.func @only_the_result_is_shared_out(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{needs its operands shared out among the CTAs as its result is}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @left_operand_in_half_cells(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{needs a left operand that fills its cells}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16, atom = 1x1, offsets = [], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @operand_with_no_atoms(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{cannot read operand 1 in its layout}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f32, #tile_gpu.shared<128x8,
    atom = 8x8, offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 4]], order = [0, 1]>>
!b = !tile_gpu.buffer<f32, #tile_gpu.shared<8x16,
    atom = 8x8, offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 4]], order = [0, 1]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @tf32_along_n(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{needs tf32 and e2m1 operands contiguous along K}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<32x16,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @unlike_depths(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{needs operands that agree on K}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!b = !tile_gpu.buffer<f16, #tile_gpu.shared<16x8,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @too_few_columns(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{needs in each CTA 64 rows or a multiple of 128, and a multiple of 8 columns}}
  tile_gpu.tensor_mma %a, %b, %sums : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<i8, #tile_gpu.shared<128x64,
    atom = 8x32, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0], [2, 0], [4, 16]], order = [0, 1]>>
!b = !tile_gpu.buffer<i8, #tile_gpu.shared<64x16,
    atom = 32x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1], [0, 2], [16, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!s = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>, scales>
func.func @one_scale(%a: !a, %b: !b, %sums: !sums, %s: !s) {
  // expected-error @below {{needs scales for both operands or for neither}}
  tile_gpu.tensor_mma %a, %b, %sums scales(%s : !s) : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<i8, #tile_gpu.shared<64x64,
    atom = 8x32, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0], [2, 0], [4, 16]], order = [0, 1]>>
!b = !tile_gpu.buffer<i8, #tile_gpu.shared<64x16,
    atom = 32x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1], [0, 2], [16, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<64x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!s = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>, scales>
func.func @scales_of_64_rows(%a: !a, %b: !b, %sums: !sums, %s: !s) {
  // expected-error @below {{needs more than 64 rows in each CTA for scales}}
  tile_gpu.tensor_mma %a, %b, %sums scales(%s, %s : !s, !s) : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<f8E5M2, #tile_gpu.shared<128x64,
    atom = 8x32, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0], [2, 0], [4, 16]], order = [0, 1]>>
!b = !tile_gpu.buffer<i8, #tile_gpu.shared<64x16,
    atom = 32x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1], [0, 2], [16, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!s = !tile_gpu.buffer<f8E4M3FN, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>, scales>
func.func @e4m3_scales_of_fp8(%a: !a, %b: !b, %sums: !sums, %s: !s) {
  // expected-error @below {{both e8m0, or both e4m3 with two e2m1 operands}}
  tile_gpu.tensor_mma %a, %b, %sums scales(%s, %s : !s, !s) : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<i8, #tile_gpu.shared<128x64,
    atom = 8x32, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0], [2, 0], [4, 16]], order = [0, 1]>>
!b = !tile_gpu.buffer<i8, #tile_gpu.shared<64x16,
    atom = 32x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1], [0, 2], [16, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!s = !tile_gpu.buffer<i8, #tile_gpu.shared<128x8, atom = 1x1, offsets = [], order = [1, 0]>, scales>
func.func @too_many_scales(%a: !a, %b: !b, %sums: !sums, %s: !s) {
  // expected-error @below {{needs 128 by 4 scales for its left operand, one for each 32 values of K}}
  tile_gpu.tensor_mma %a, %b, %sums scales(%s, %s : !s, !s) : !a, !b, !sums
  return
}

// -----

!a = !tile_gpu.buffer<i8, #tile_gpu.shared<128x64,
    atom = 8x32, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0], [2, 0], [4, 16]], order = [0, 1]>>
!b = !tile_gpu.buffer<i8, #tile_gpu.shared<64x16,
    atom = 32x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1], [0, 2], [16, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!s = !tile_gpu.buffer<i8, #tile_gpu.shared<256x4,
    atom = 1x1, offsets = [], order = [1, 0], ctas = [[128, 0]]>, scales>
func.func @scales_of_other_rows(%a: !a, %b: !b, %sums: !sums, %s: !s) {
  // expected-error @below {{needs in each CTA the scales of all the rows and columns}}
  tile_gpu.tensor_mma %a, %b, %sums scales(%s, %s : !s, !s) : !a, !b, !sums
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>, pair>
func.func @commit_to_a_pair(%bar: !bar) {
  // expected-error @below {{its mbarrier cannot be a pair's}}
  tile_gpu.tensor_commit %bar : !bar
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @commit_to_cta_16(%bar: !bar) {
  // expected-error @below {{names CTAs that no cluster has}}
  tile_gpu.tensor_commit %bar {copying = array<i32: 16>} : !bar
  return
}

// -----

!note = !tile_gpu.buffer<i32, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @note_from_elsewhere(%note: !note) {
  // expected-error @below {{takes the result of a 'tile_gpu.alloc'}}
  tile_gpu.hold_tensor_memory %note : !note
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @ring_of_three() {
  %ring = tile_gpu.alloc slots 3 {manual} : !bar
  // expected-error @below {{needs a ring whose size is a power of two above 1}}
  tile_gpu.count_products %ring : !bar
  return
}

// -----

!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!half = !tile_gpu.buffer<f32, #tile_gpu.shared<64x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
func.func @slice_of_lanes(%sums: !sums) {
  // expected-error @below {{cuts tensor memory only between a matrix's cells}}
  %v = tile_gpu.buffer_slice %sums at [0, 0] : !sums -> !half
  return
}

// -----

!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
!to = !tile_gpu.buffer<f32, #tile_gpu.shared<1x1, atom = 1x1, offsets = [], order = [1, 0]>>
func.func @cast_to_shared_memory(%sums: !sums) {
  // expected-error @below {{must stay in its memory}}
  %v = tile_gpu.buffer_cast %sums : !sums -> !to
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @short_answer(%bar: !bar) {
  // expected-error @below {{needs a buffer of two i64 in each CTA}}
  tile_gpu.try_cancel %bar, %bar : !bar, !bar
  return
}

// -----

!answer = !tile_gpu.buffer<i64, #tile_gpu.shared<2, atom = 2, offsets = [[1]], order = [0]>>
!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>, pair>
func.func @answer_to_a_pair(%answer: !answer, %bar: !bar) {
  // expected-error @below {{answers in each CTA, so its mbarrier cannot be a pair's}}
  tile_gpu.try_cancel %answer, %bar : !answer, !bar
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @read_short_answer(%bar: !bar) {
  // expected-error @below {{needs a buffer of two i64 in each CTA}}
  %r:4 = tile_gpu.read_cancelled %bar : !bar
  return
}
