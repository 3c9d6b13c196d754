//===- Compiler.h - From tile IR to a binary --------------------*- C++ -*-===//

#ifndef TILEWRIGHT_COMPILER_COMPILER_H
#define TILEWRIGHT_COMPILER_COMPILER_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace tilewright {

/// What a compile can be told to leave out.
inline constexpr llvm::StringLiteral optimizations[] = {
    "alignment",      "crowding",
    "interleaving",   "local-reductions",
    "multicast",      "offsets",
    "operand-parts",  "overlap",
    "passing-stores", "persistence",
    "pointer-boxes",  "prefetching",
    "resizing",       "roles",
    "sending",        "signs",
    "steps",          "streaming",
    "swapping",       "tensor-copies",
    "tensor-memory",  "unaligned-vectors"};

struct CompileOptions {
  std::string target = "sm_90a";
  int numWarps = 4;
  /// The CTAs that share one program. With 0 the compiler chooses, and may then
  /// change the warps too.
  int numCtas = 0;
  int numStages = 3;
  /// Whether `numStages` is only a default, which the compiler may exceed.
  bool choosesStages = false;
  /// By parameter: the power of two in an integer of the launch at hand, which
  /// the compile may assume if it helps; 0 if it may assume nothing.
  std::vector<int> factors;
  /// Some of `optimizations`.
  std::vector<std::string> disabled;
  /// The most registers that a thread may use; 0 for no limit.
  int maxRegisters = 0;
  bool fuseMultiplyAdd = true;
  /// Whether libdevice's functions flush subnormal floats to zero.
  bool flushSubnormals = true;
  /// Whether addresses are computed in 64 bits, for an argument that needs it.
  bool wideAddresses = false;
  /// Whether the LLVM IR has the simulator's checks of hints. The PTX never
  /// has.
  bool checksHints = false;
  /// How the kernel is launched, as in `launch::Recipe`.
  bool cooperative = false, dependent = false;
  /// The path of `ptxas`. If empty, the compile ends with PTX.
  std::string ptxas;
  std::vector<std::string> ptxasArguments;
  /// The path of libdevice's bitcode. Only kernels that call it need it.
  std::string libdevice;
  /// The paths of more bitcode, which is searched before libdevice.
  std::vector<std::string> libraries;
  /// For AMD: the path of `ld.lld`, without which the compile ends with
  /// assembly, and the folder of ROCm's device libraries.
  std::string linker, deviceLibraries;
  /// For AMD: how many waves should fit on a SIMD, which limits registers; 0
  /// for no wish.
  int wavesPerUnit = 0;
  /// What messages call the source, where its ops have no location of their
  /// own.
  std::string sourceName = "<input>";
  /// If not empty, the compile ends once it has the stage of this name.
  std::string lastStage;
};

struct SourceLocation {
  std::string file;
  unsigned line = 0, column = 0;
};

struct Message {
  std::string text;
  /// The user's line, then each call site that led to it. May be empty.
  std::vector<SourceLocation> stack;
  std::vector<std::string> notes;
};

/// What a kernel that fits no plan asked for.
struct Shortage {
  std::string resource;
  int64_t required, limit;
};

struct Compilation {
  /// Set if the compile failed; the stages that it reached are still there.
  std::optional<Message> error;
  /// Set beside `error` if the cause is a limit of the hardware.
  std::optional<Shortage> shortage;
  std::vector<Message> remarks;

  /// The text of each stage, in order: tile, tile_gpu, llir, and ptx or amdgcn.
  std::vector<std::pair<std::string, std::string>> stages;
  std::string binary;
  /// The launch recipe, serialised.
  std::string recipe;
  /// By parameter: the factors that would help, as bits. Empty if none would.
  std::vector<int> wantedFactors;
  /// The pointer parameters through which the kernel may read, and may write.
  /// They are numbered among themselves.
  std::vector<int> readArrays, writtenArrays;
  /// What the assembler printed, and the figures in it.
  std::string assemblerLog;
  int registers = 0, spilledBytes = 0;
};

/// What is wrong with `options`, if anything. `compile` checks this itself.
std::optional<std::string> checkOptions(const CompileOptions &options);

/// An error if the brackets of `source` would overflow the stack of MLIR's
/// parser. `compile` checks this too.
std::optional<Message> checkNesting(llvm::StringRef source,
                                    llvm::StringRef name);

/// Compiles a module of `tile` IR that holds one kernel. Thread-safe.
Compilation compile(llvm::StringRef source, const CompileOptions &options);

/// The `main` of `tile-opt`.
int runTileOpt(int argc, char **argv);

} // namespace tilewright

#endif // TILEWRIGHT_COMPILER_COMPILER_H
