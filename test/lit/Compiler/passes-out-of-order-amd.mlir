// RUN: sh %S/Inputs/passes-alone.sh %S/Inputs/matmul.mlir gfx1250 %t
// RUN: sh %S/Inputs/passes-alone.sh %S/Inputs/matmul.mlir gfx942 %t
