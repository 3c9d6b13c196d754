//===- BackendTest.cpp - From the LLVM dialect to a binary ----------------===//

#include "Backend.h"
#include "Ptxas.h"
#include "Translate.h"
#include "tilewright/Target/Target.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace tilewright;

namespace {

#define EXPECT_HAS(text, part)                                                 \
  EXPECT_TRUE(StringRef(text).contains(part)) << (text)
#define EXPECT_LACKS(text, part)                                               \
  EXPECT_FALSE(StringRef(text).contains(part)) << (text)

/// A file that lives as long as this object.
class File {
public:
  explicit File(StringRef text) {
    int descriptor = 0;
    EXPECT_FALSE(sys::fs::createTemporaryFile("test", "", descriptor, name));
    raw_fd_ostream(descriptor, /*shouldClose=*/true) << text;
    EXPECT_FALSE(sys::fs::setPermissions(name, sys::fs::owner_all));
  }
  ~File() { EXPECT_FALSE(sys::fs::remove(name)); }
  std::string path() const { return name.str().str(); }

private:
  SmallString<128> name;
};

struct Generated {
  std::string llir, ptx, error;
};

/// Compiles a kernel that stores the `%y` which `body` computes from `%x`.
Generated generate(StringRef body, const CompileOptions &options = {}) {
  std::string source = R"(
    llvm.func @__nv_sinf(f32) -> f32
    llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>, %x: f32) {)" +
                       body.str() + R"(
      llvm.store %y, %p : f32, !llvm.ptr<1> loc(callsite("inner.py":7:3 at "outer.py":12:5))
      llvm.return
    } loc("outer.py":10:1))";
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<mlir::LLVM::LLVMDialect>();
  auto module = mlir::parseSourceString<mlir::ModuleOp>(source, &context, "k");
  if (!module)
    return {.error = "the test's source does not parse"};

  auto backend =
      Backend::create(*tilewright::Target::find(options.target), options);
  Generated result;
  Error error =
      backend->optimize(translateToLLVM(*module, backend->getContext()))
          .moveInto(result.llir);
  if (!error)
    error = backend->emitAssembly().moveInto(result.ptx);
  result.error = toString(std::move(error));
  return result;
}

constexpr StringLiteral multiplyAdd = R"(
  %square = llvm.fmul %x, %x : f32
  %y = llvm.fadd %square, %x : f32)";
constexpr StringLiteral sine = "%y = llvm.call @__nv_sinf(%x) : (f32) -> f32";

std::string getPtxasError(const CompileOptions &options) {
  return toString(runPtxas("", options).takeError());
}

TEST(Backend, KeepsLinesWithoutMakingADebugBuild) {
  Generated code = generate(multiplyAdd);
  EXPECT_HAS(code.llir, "inlinedAt");
  EXPECT_HAS(code.ptx, " 7 3");
  EXPECT_HAS(code.ptx, "\"inner.py\"");
  EXPECT_HAS(code.ptx, ".target sm_90a\n");

  LLVMContext context;
  SMDiagnostic problem;
  auto parsed = parseAssemblyString(code.llir, problem, context);
  ASSERT_TRUE(parsed) << problem.getMessage().str();
  EXPECT_FALSE(verifyModule(*parsed, &errs()));
  EXPECT_EQ(parsed->getDataLayout().getPointerSizeInBits(3), 32U);
}

TEST(Backend, FusesOnlyWhenAllowed) {
  EXPECT_HAS(generate(multiplyAdd).ptx, "fma.rn.f32");
  EXPECT_HAS(generate(multiplyAdd, {.fuseMultiplyAdd = false}).ptx,
             "mul.rn.f32");
}

TEST(Backend, LimitsRegisters) {
  EXPECT_LACKS(generate(multiplyAdd).ptx, ".maxnreg");
  EXPECT_HAS(generate(multiplyAdd, {.maxRegisters = 64}).ptx, ".maxnreg 64");
}

TEST(Backend, InlinesOnlyWhatItNeedsOfTheLibrary) {
  File library(R"(
    @question = private constant [11 x i8] c"__CUDA_FTZ\00"
    declare i32 @__nvvm_reflect(ptr)
    define float @__nv_sinf(float %x) noinline {
      %ftz = call i32 @__nvvm_reflect(ptr @question)
      %y = uitofp i32 %ftz to float
      ret float %y
    }
    define float @__nv_cosf(float %x) { ret float %x })");
  Generated code = generate(sine, {.libdevice = library.path()});
  EXPECT_HAS(code.llir, "store float 1.0");
  EXPECT_LACKS(code.llir, "__nv");
}

TEST(Backend, NamesWhatIsWrongWithTheLibrary) {
  EXPECT_HAS(generate(sine).error, "calls '__nv_sinf', but");
  File garbage("not a library"), empty("");
  EXPECT_HAS(generate(sine, {.libdevice = garbage.path()}).error,
             "cannot read libdevice");
  EXPECT_HAS(generate(sine, {.libdevice = empty.path()}).error,
             "libdevice has no function '__nv_sinf'");
}

TEST(Backend, SurvivesWhatLLVMCannotCompile) {
  EXPECT_HAS(generate(R"(%y = llvm.inline_asm "", "=z" : () -> f32)").error,
             "LLVM cannot compile this kernel");
  StringRef hopperOnly = R"(
    llvm.call_intrinsic "llvm.nvvm.wgmma.fence.sync.aligned"() : () -> ()
    %y = llvm.fneg %x : f32)";
  EXPECT_HAS(generate(hopperOnly, {.target = "sm_80"}).error, "Cannot select");
  EXPECT_HAS(generate(hopperOnly).ptx, "wgmma.fence");
}

TEST(Ptxas, ReadsTheLog) {
  File ptxas(R"(#!/bin/sh
    echo "$@"
    while [ "$1" != -o ]; do shift; done
    printf binary > "$2"
    echo "(C7510) wgmma.mma_async instructions are serialized due to a call" >&2
    echo "16 bytes stack frame, 12 bytes spill stores, 20 bytes spill loads"
    echo "ptxas info    : Used 168 registers, used 1 barriers" >&2)");
  Expected<Assembled> result =
      runPtxas("", {.fuseMultiplyAdd = false, .ptxas = ptxas.path()});
  ASSERT_TRUE(bool(result)) << toString(result.takeError());
  EXPECT_EQ(result->binary, "binary");
  EXPECT_EQ(result->registers, 168);
  EXPECT_EQ(result->spilledBytes, 12);
  EXPECT_TRUE(result->isSerialised);
  EXPECT_HAS(result->log, "--fmad=false");
}

TEST(Ptxas, NamesTheCauseOfAFailure) {
  File failing("#!/bin/sh\necho no such instruction >&2\nexit 3");
  File silent("#!/bin/sh");
  EXPECT_HAS(getPtxasError({.ptxas = silent.path() + "-absent"}),
             "there is no program at");
  EXPECT_HAS(getPtxasError({.ptxas = failing.path()}),
             "failed (exit status 3)\nno such instruction");
  EXPECT_HAS(getPtxasError({.ptxas = silent.path()}), "it wrote no binary");
}

TEST(Ptxas, AssemblesAKernelThatCallsLibdevice) {
  SmallString<128> ptxas;
  ErrorOr<std::string> found = sys::findProgramByName("ptxas");
  if (!found || sys::fs::real_path(*found, ptxas))
    GTEST_SKIP() << "ptxas is not on the PATH";
  CompileOptions options{.ptxas = ptxas.str().str()};
  options.libdevice = sys::path::parent_path(ptxas).str() +
                      "/../nvvm/libdevice/libdevice.10.bc";
  if (!sys::fs::exists(options.libdevice))
    GTEST_SKIP() << "libdevice is not beside ptxas";

  Generated code = generate(sine, options);
  ASSERT_EQ(code.error, "");
  EXPECT_LACKS(code.ptx, ".func");
  Expected<Assembled> result = runPtxas(code.ptx, options);
  ASSERT_TRUE(bool(result)) << toString(result.takeError());
  EXPECT_TRUE(StringRef(result->binary).starts_with("\177ELF"));
  EXPECT_GT(result->registers, 0);
  EXPECT_FALSE(result->isSerialised);
}

} // namespace
