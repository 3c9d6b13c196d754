tilewright_unittest(Compiler PCH mlir SOURCES BackendTest.cpp LINK TilewrightCompiler LLVMAsmParser)
target_include_directories(CompilerTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Compiler)
