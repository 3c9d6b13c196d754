//===- Recipe.h - How to launch a compiled kernel ---------------*- C++ -*-===//
//
// The compiler writes a recipe beside each binary, and a launcher needs nothing
// else. docs/runtime.md describes the serialised form.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LAUNCH_RECIPE_H
#define TILEWRIGHT_LAUNCH_RECIPE_H

#include "tilewright/Launch/Expression.h"

#include "llvm/ADT/STLExtras.h"

namespace tilewright::launch {

/// The largest grid that a GPU launches.
constexpr Grid maxGrid = {INT32_MAX, 65535, 65535};

/// The most CTAs that a cluster may have.
constexpr uint32_t maxCtas = 16;

/// How a parameter is passed. `I1` takes one byte.
enum class ScalarKind : uint8_t {
  I1,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64,
  Pointer
};

/// "i1", "bf16", "pointer" and so on.
llvm::StringRef nameOf(ScalarKind kind);
bool isFloat(ScalarKind kind);

struct Parameter {
  std::string name;
  ScalarKind kind;
};

/// What a launch's arguments make of a tensor map. Outermost first; entries
/// past the map's rank keep their first values.
struct MappedArray {
  uint64_t address = 0;
  std::array<int64_t, 5> shape = {1, 1, 1, 1, 1};
  std::array<int64_t, 4> strides = {};

  bool isEmpty() const { return llvm::is_contained(shape, 0); }
  bool operator==(const MappedArray &) const = default;
};

/// An array as TMA sees it. The launch encodes it in 128 bytes, and passes them
/// by value after the recipe's parameters. All lists are outermost first.
struct TensorMap {
  static constexpr size_t maxRank = 5;

  std::string name;
  ScalarKind element;
  Expression address;
  /// The strides are in bytes. The innermost dimension is dense and has none.
  std::vector<Expression> shape, strides;
  /// For im2col, the pixels and the channels.
  std::vector<int64_t> box;
  /// 0, 32, 64 or 128.
  unsigned swizzleBytes = 0;
  /// Whether a load gives NaN outside the array, rather than zero.
  bool fillsNaN = false;
  /// For im2col alone. The corners have an entry for each spatial dimension,
  /// and the element strides one for every dimension.
  std::vector<int64_t> lower = {}, upper = {}, elementStrides = {};
  bool isUnsigned = false;
  /// The optimisation that chose this map, if the user did not. The binary then
  /// assumes that the map binds.
  std::string chosenBy = {};
  /// Set for a map that was inferred from pointers, to the parameter that they
  /// come from. Its extents say nothing of that array's.
  std::optional<unsigned> within = {};
  /// The array has two 4-bit values in each byte, and a load spreads each 16 of
  /// them over 16 bytes. The element is i8, but the innermost extent, box and
  /// coordinate count values.
  bool isPaddedFP4 = false;

  bool isIm2col() const { return !lower.empty(); }
  unsigned elementBytes() const;

  /// Refuses the fields known before a launch, if the hardware cannot take one.
  llvm::Error checkStatic() const;
  /// Evaluates and checks the others. `checkStatic` must have passed.
  llvm::Expected<MappedArray> bind(const Facts &facts) const;
};

/// One entry point of the binary, and when it may run.
struct Variant {
  std::string entry;
  uint32_t threads;
  uint32_t sharedBytes;
  /// All must be nonzero. One that cannot be evaluated counts as zero.
  std::vector<Expression> guards;
  /// The physical grid, in programs.
  std::array<Expression, 3> grid;
  /// Each program is a cluster of this many CTAs, a power of two. `threads` and
  /// `sharedBytes` are those of one CTA.
  uint32_t ctas = 1;
  /// After the recipe's parameters, the kernel takes these three in turn: the
  /// logical grid as three i32, the address of `scratchBytes` of global memory
  /// for each CTA unless that is 0, and the maps.
  bool takesGrid = false;
  uint32_t scratchBytes = 0;
  std::vector<TensorMap> maps = {};
};

/// Something that an optimisation took for granted in all of a binary.
struct Assumption {
  std::string optimization;
  Expression holds;
};

/// The variant that a launch runs, and its physical grid in programs.
struct Choice {
  unsigned variant;
  std::array<uint32_t, 3> grid;
};

struct Recipe {
  /// The version of the serialised form. `parse` refuses any other.
  static constexpr int version = 1;

  std::string name;
  std::string target;
  std::vector<Parameter> parameters;
  /// In order of preference. The last one has no guards.
  std::vector<Variant> variants;
  /// All programs must be resident at once.
  bool cooperative = false;
  /// The kernel may start before the one ahead of it in its stream has ended.
  bool dependent = false;
  /// If one is false, the launch needs a binary that is compiled without its
  /// optimisation.
  std::vector<Assumption> assumptions = {};

  /// One entry point called `name`, launched on the logical grid.
  static Recipe plain(llvm::StringRef name, llvm::StringRef target,
                      llvm::ArrayRef<Parameter> parameters, uint32_t threads,
                      uint32_t sharedBytes, uint32_t ctas = 1);

  std::string serialize() const;
  static llvm::Expected<Recipe> parse(llvm::StringRef text);

  /// Picks the first variant whose guards hold. Fails if its physical grid is
  /// more than a GPU can launch.
  llvm::Expected<Choice> choose(const Facts &facts) const;
};

} // namespace tilewright::launch

#endif // TILEWRIGHT_LAUNCH_RECIPE_H
