//===- HostCompiler.cpp - Compiles and links code for the host ------------===//
//
// Each module has an ORC session of its own, which starts no thread, so freeing
// a kernel or forking the process involves nobody else.
//
//===----------------------------------------------------------------------===//

#include "HostCompiler.h"

#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace tilewright::simulator {
namespace {

struct LinkedCode {
  explicit LinkedCode(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session(std::move(process)), linker(session) {
    // A failed lookup returns the error too.
    session.setErrorReporter(consumeError);
  }
  ~LinkedCode() { consumeError(session.endSession()); }

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer linker;
};

Expected<std::unique_ptr<MemoryBuffer>> compile(Module &module) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
  });
  // The baseline processor will do, as the heavy work is in the models. Making
  // a target machine costs as much as compiling a small kernel, so it is kept.
  static thread_local std::unique_ptr<TargetMachine> machine;
  if (!machine) {
    orc::JITTargetMachineBuilder target{Triple(sys::getProcessTriple())};
    target.setCodeGenOptLevel(CodeGenOptLevel::None)
        .setRelocationModel(Reloc::PIC_)
        .setCodeModel(CodeModel::Small);
    if (Error error = target.createTargetMachine().moveInto(machine))
      return error;
  }
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  std::string report;
  raw_string_ostream out(report);
  if (verifyModule(module, &out))
    return createStringError("the simulator translated a kernel wrongly: " +
                             report);
  return orc::SimpleCompiler(*machine)(module);
}

} // namespace

Expected<std::shared_ptr<void>> compileForHost(Function &entry) {
  entry.setName("entry");
  entry.setLinkage(Function::ExternalLinkage);
  auto object = compile(*entry.getParent());
  if (!object)
    return object.takeError();
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process)
    return process.takeError();
  auto code = std::make_shared<LinkedCode>(std::move(*process));
  orc::JITDylib &library = code->session.createBareJITDylib("kernel");
  if (Error error = code->linker.add(library, std::move(*object)))
    return error;
  auto symbol = code->session.lookup({&library}, "entry");
  if (!symbol)
    return symbol.takeError();
  return std::shared_ptr<void>(code, symbol->getAddress().toPtr<void *>());
}

} // namespace tilewright::simulator
