// RUN: sh %S/Inputs/passes-alone.sh %S/Inputs/matmul.mlir sm_80 %t
// RUN: sh %S/Inputs/passes-alone.sh %S/Inputs/attention.mlir sm_90a %t
// RUN: sh %S/Inputs/passes-alone.sh %S/Inputs/softmax.mlir sm_90a %t
// RUN: sh %S/Inputs/passes-alone.sh %S/Inputs/attention.mlir sm_100a %t
