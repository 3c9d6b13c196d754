//===- Intrinsics.cpp - The PTX that NVVM's intrinsics stand for ----------===//
//
// Most intrinsics are named after their instruction. A table gives the stem of
// each family, and the rest of the name becomes modifiers, which the
// instruction's rule then checks.
//
//===----------------------------------------------------------------------===//

#include "Calls.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

/// The first row whose stem starts the name, up to a dot, applies. In its text,
/// `#` is the rest of the name as modifiers, `~` the last of them, `^` all the
/// operands, `<` the results, `@` the first argument and `>` the others.
constexpr std::pair<StringLiteral, StringLiteral> Families[] = {
    {"read.ptx.sreg.warpsize", "mov.u32 $0, WARP_SZ"},
    {"read.ptx.sreg.lanemask.lt", "mov.u32 $0, %lanemask_lt"},
    {"read.ptx.sreg.clock64", "mov.u64 $0, %clock64"},
    {"read.ptx.sreg.globaltimer.lo", "mov.u32 $0, %globaltimer_lo"},
    {"read.ptx.sreg.globaltimer", "mov.u64 $0, %globaltimer"},
    {"is_explicit_cluster", "mov.pred $0, %is_explicit_cluster"},
    {"griddepcontrol.wait", "griddepcontrol.wait"},
    {"griddepcontrol.launch.dependents", "griddepcontrol.launch_dependents"},
    {"barrier.cta.sync", "barrier.sync# ^"},
    {"barrier.cta.arrive", "barrier.arrive# ^"},
    {"barrier.cluster", "barrier.cluster#"},
    {"mapa.shared.cluster", "mapa.shared::cluster.u64 ^"},
    {"mapa", "mapa.u64 ^"},
    {"getctarank.shared.cluster", "getctarank.shared::cluster.u64 ^"},
    {"getctarank", "getctarank.u64 ^"},
    {"fence.sc.cluster", "fence.sc.cluster"},
    {"fence.release.sync_restrict.space.cta.scope.cluster",
     "fence.release.sync_restrict::shared::cta.cluster"},
    {"fence.acquire.sync_restrict.space.cluster.scope.cluster",
     "fence.acquire.sync_restrict::shared::cluster.cluster"},
    {"bar.warp.sync", "bar.warp.sync ^"},
    {"elect.sync", "elect.sync $0|$1, $2"},
    {"vote.ballot.sync", "vote.sync.ballot.b32 $0, $2, $1"},
    {"vote.all.sync", "vote.sync.all.pred $0, $2, $1"},
    {"vote.any.sync", "vote.sync.any.pred $0, $2, $1"},
    {"vote.uni.sync", "vote.sync.uni.pred $0, $2, $1"},
    {"redux.sync.umin", "redux.sync.min.u32 ^"},
    {"redux.sync.umax", "redux.sync.max.u32 ^"},
    {"redux.sync", "redux.sync#.s32 ^"},
    {"cp.async.commit.group", "cp.async.commit_group"},
    {"cp.async.wait.group", "cp.async.wait_group ^"},
    {"cp.async.wait.all", "cp.async.wait_all"},
    {"cp.async.bulk.commit.group", "cp.async.bulk.commit_group"},
    {"cp.async.bulk.wait.group", "cp.async.bulk.wait_group# ^"},
    {"cp.async.mbarrier.arrive", "cp.async.mbarrier.arrive#.b64 [@]"},
    {"fence.mbarrier_init", "fence.mbarrier_init#"},
    {"prefetch.tensormap", "prefetch.tensormap [@]"},
    {"setmaxnreg", "setmaxnreg# ^"},
    {"wgmma", "wgmma# ^"},
    {"tcgen05.wait.ld", "tcgen05.wait::ld.sync.aligned"},
    {"tcgen05.wait.st", "tcgen05.wait::st.sync.aligned"},
    {"tcgen05.fence.before.thread.sync", "tcgen05.fence::before_thread_sync"},
    {"tcgen05.fence.after.thread.sync", "tcgen05.fence::after_thread_sync"},
    {"fence.proxy.async", "fence.proxy.async"},
    {"membar", "membar#"},
    {"ldmatrix", "ldmatrix# {<}, [@]"},
    {"stmatrix", "stmatrix# [@], {>}"},
    {"nanosleep", "nanosleep.u32 ^"},
    {"exit", "exit"},
    {"prmt", "prmt.b32# ^"},
    {"mulhi", "mul.hi# ^"},
    {"lohi.i2d", "mov.b64 $0, {$1, $2}"},
    {"d2i.lo", "mov.b64 {$0, _}, $1"},
    {"d2i.hi", "mov.b64 {_, $0}, $1"},
    {"floor", "cvt.rmi#~ ^"},
    {"ceil", "cvt.rpi#~ ^"},
    {"trunc", "cvt.rzi#~ ^"},
    {"round", "cvt.rni#~ ^"},
    {"saturate", "cvt.sat#~ ^"},
    {"fabs", "abs# ^"},
    {"fmin", "min# ^"},
    {"fmax", "max# ^"},
    {"div.full", "div.full#.f32 ^"},
    {"sqrt.f", "sqrt.rn.f32 ^"}};

constexpr StringLiteral SameNames[] = {"add", "sub",  "mul",   "div", "fma",
                                       "rcp", "sqrt", "rsqrt", "ex2", "lg2",
                                       "sin", "cos",  "sad",   "neg"};

/// The modifier for one part of an intrinsic's name.
StringRef modifierOf(StringRef part) {
  return StringSwitch<StringRef>(part)
      .Cases({"f", "ff"}, "f32")
      .Case("d", "f64")
      .Case("h", "f16")
      .Case("i", "s32")
      .Case("ui", "u32")
      .Case("ll", "s64")
      .Case("ull", "u64")
      .Case("v2f16", "f16x2")
      .Case("v2bf16", "bf16x2")
      .Case("nan", "NaN")
      .Case("p3", "shared")
      .Cases({"p0", "all", "count"}, "")
      .Default(part);
}

std::string modifiersOf(StringRef parts) {
  std::string text;
  for (StringRef part : split(parts, '.'))
    if (StringRef modifier = modifierOf(part); !modifier.empty())
      text += "." + modifier.str();
  return text;
}

std::string operandList(unsigned begin, unsigned end) {
  std::string text;
  for (unsigned i = begin; i < end; ++i)
    text += (i == begin ? "$" : ", $") + std::to_string(i);
  return text;
}

/// `f2i.rn`, `ff2bf16x2.rz`, `ff.to.e4m3x2.rn` and the like.
std::string patternOfConversion(StringRef name) {
  auto [from, rest] = name.split(name.contains(".to.") ? ".to." : "2");
  auto [to, modifiers] = rest.split('.');
  std::optional<PTXType> source = parseType(modifierOf(from)),
                         result = parseType(modifierOf(to));
  if (!source || !result)
    return {};
  std::string text =
      "cvt." + modifierOf(to).str() + "." + modifierOf(from).str();
  for (StringRef modifier : split(modifiers, '.'))
    if (!modifier.empty())
      text += "." + modifier.str() +
              (!result->isFloat() && modifier != "ftz" ? "i" : "");
  bool toByte = result->isFloat() && storageBits(result->format) <= 8 &&
                result->format != Format::E8M0;
  return text +
         (toByte && !modifiers.contains("satfinite") ? ".satfinite ^" : " ^");
}

/// Also leaves in `name` the part that `#` stands for.
std::string patternOf(StringRef &name) {
  auto consumeStem = [&](StringRef stem) {
    return name.starts_with(stem) &&
           (name.size() == stem.size() || name[stem.size()] == '.') &&
           name.consume_front(stem);
  };
  for (auto [stem, pattern] : Families)
    if (consumeStem(stem))
      return pattern.str();
  for (StringRef stem : SameNames)
    if (consumeStem(stem))
      return stem.str() + "# ^";
  if (name.consume_front("read.ptx.sreg.cluster."))
    return "mov.u32 $0, %cluster_" + name.str();
  if (name.consume_front("read.ptx.sreg."))
    return "mov.u32 $0, %" + name.str();
  if (consumeStem("shfl.sync")) {
    bool hasPredicate = name.ends_with("p");
    name = name.rsplit('.').first;
    return hasPredicate ? "shfl.sync#.b32 $0|$1, >, @"
                        : "shfl.sync#.b32 $0, >, @";
  }
  return patternOfConversion(name);
}

} // namespace

std::string spellIntrinsic(const Function &intrinsic) {
  StringRef name = intrinsic.getName();
  name.consume_front("llvm.nvvm.");
  std::string pattern = patternOf(name), modifiers = modifiersOf(name), text;
  Type *type = intrinsic.getReturnType();
  unsigned results =
      type->isStructTy() ? type->getStructNumElements() : !type->isVoidTy();
  unsigned operands = results + intrinsic.arg_size();
  for (char letter : pattern)
    text += letter == '#' ? modifiers
            : letter == '~'
                ? "." + StringRef(modifiers).rsplit('.').second.str()
            : letter == '^' ? operandList(0, operands)
            : letter == '<' ? operandList(0, results)
            : letter == '@' ? operandList(results, results + 1)
            : letter == '>' ? operandList(results + 1, operands)
                            : std::string(1, letter);
  return text.empty() ? text : text + ";";
}

} // namespace tilewright::simulator::nvidia
