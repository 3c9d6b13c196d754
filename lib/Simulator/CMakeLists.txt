tilewright_library(Simulator PCH llvm
  SOURCES
    DeviceTypes.cpp
    Emitter.cpp
    Fiber.cpp
    HostCompiler.cpp
    Intrinsics.cpp
    Memory.cpp
    Numbers.cpp
    Operations.cpp
    Program.cpp
    Simulator.cpp
    Translate.cpp
    NVIDIA/Calls.cpp
    NVIDIA/FloatRules.cpp
    NVIDIA/IntegerRules.cpp
    NVIDIA/Intrinsics.cpp
    NVIDIA/Matrix.cpp
    NVIDIA/MatrixRules.cpp
    NVIDIA/MemoryRules.cpp
    NVIDIA/Printing.cpp
    NVIDIA/PTXLowering.cpp
    NVIDIA/PTXParser.cpp
    NVIDIA/WarpRules.cpp
  LLVM Analysis AsmParser Core JITLink OrcJIT TargetParser TransformUtils X86CodeGen X86Desc X86Info)
