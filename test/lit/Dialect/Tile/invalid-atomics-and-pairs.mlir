// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @f(%p: !tile.ptr<i32>, %x: i32) {
  // expected-error @below {{takes 'expected' if, and only if, it is a 'cas'}}
  %old = tile.atomic cas relaxed gpu %p, %x : !tile.ptr<i32>
  return
}

// -----

func.func @f(%p: !tile.ptr<f32>, %x: f32) {
  // expected-error @below {{has no 'smax' for 'f32'}}
  %old = tile.atomic smax relaxed gpu %p, %x : !tile.ptr<f32>
  return
}

// -----

func.func @f(%x: tensor<8xi32>) {
  // expected-error @below {{needs the pairs to have one more axis, of extent 2}}
  %t = tile.join %x, %x : tensor<8xi32> -> tensor<16xi32>
  return
}

// -----

func.func @f(%x: tensor<8x3xi32>) {
  // expected-error @below {{needs the pairs to have one more axis, of extent 2}}
  %a, %b = tile.split %x : tensor<8x3xi32> -> tensor<8xi32>
  return
}

// -----

func.func @f(%x: tensor<8xi32>) {
  // expected-error @below {{gives a tile of rank 1}}
  %h = tile.histogram %x : tensor<8xi32> -> tensor<2x2xi32>
  return
}

// -----

func.func @f(%x: i8) {
  // expected-error @below {{cannot pack 6 elements of 'i8' into whole registers}}
  %y = tile.inline_asm "" "=r,r" pack 6 (%x) : (i8) -> i8
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @below {{must list its outputs first}}
  %y = tile.inline_asm "" "r,=r" pack 1 (%x) : (i32) -> i32
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @below {{has constraints for 1 outputs and 1 inputs, but its values take 2 and 2 registers}}
  %y = tile.inline_asm "" "=r,r" pack 2 (%x) : (i32) -> i32
  return
}
