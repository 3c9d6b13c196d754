// RUN: tile-opt %S/Inputs/matmul.mlir --emit=amdgcn --target=gfx942 -o %t.942.s
// RUN: tile-opt %S/Inputs/matmul.mlir --emit=amdgcn --target=gfx950 -o %t.950.s
// RUN: tile-opt %S/Inputs/matmul.mlir --emit=amdgcn --target=gfx1250 -o %t.1250.s
// RUN: FileCheck %s --check-prefix=GFX942 < %t.942.s
// RUN: FileCheck %s --check-prefix=GFX950 < %t.950.s
// RUN: FileCheck %s --check-prefix=GFX1250 < %t.1250.s
// RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=null %t.942.s
// RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx950 -filetype=null %t.950.s
// RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx1250 -filetype=null %t.1250.s

// GFX942-DAG: buffer_load_dwordx4
// GFX942-DAG: ds_write
// GFX942-DAG: ds_read_b128
// GFX942-DAG: v_mfma_f32_32x32x8_f16
// GFX942:     .wavefront_size: 64

// GFX950-DAG: buffer_load_dwordx4 {{.*}} lds
// GFX950-DAG: ds_read_b64_tr_b16
// GFX950-DAG: v_mfma_f32_32x32x16_f16

// GFX1250-DAG: tensor_load_to_lds
// GFX1250-DAG: s_wait_tensorcnt 0x2
// GFX1250-DAG: ds_load_tr16_b128
// GFX1250-DAG: v_wmma_f32_16x16x32_f16
// GFX1250:     .wavefront_size: 32

// RUN: tile-opt %S/Inputs/softmax.mlir --emit=hsaco --target=gfx950 --lld=%lld --waves-per-eu=2 \
// RUN:   | llvm-readelf --file-header --dyn-syms - | FileCheck %s --check-prefix=OBJECT
// OBJECT:     Type: DYN
// OBJECT:     gfx950
// OBJECT-DAG: softmax{{$}}
// OBJECT-DAG: softmax.kd

// RUN: not tile-opt %S/Inputs/softmax.mlir --emit=hsaco --target=gfx950 2>&1 | FileCheck %s --check-prefix=NO-LINKER
// NO-LINKER: --emit=hsaco needs --lld
// RUN: not tile-opt %S/Inputs/softmax.mlir --emit=ptx --target=gfx950 2>&1 | FileCheck %s --check-prefix=STAGE
// STAGE: --emit takes tile, tile_gpu, llir, amdgcn, hsaco or recipe
