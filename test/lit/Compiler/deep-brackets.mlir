// RUN: sh -c "printf 'module attributes {a = '; head -c 100000 /dev/zero | tr '\\0' '['" > %t
// RUN: not tile-opt %t 2>&1 | FileCheck %s
// RUN: not tile-opt %t --emit=ptx 2>&1 | FileCheck %s

// CHECK: :1:{{[0-9]+}}: error: brackets nest too deeply: the limit is 2048
