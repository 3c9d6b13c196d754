//===- Kernel.cpp - Pack arguments and launch by the recipe ---------------===//
//
// Each parameter is packed into the low bytes of an eight-byte slot. Integers
// are sign-extended there, so the slots are also what the recipe's expressions
// read.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Runtime/Kernel.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace tilewright::runtime {

using launch::ScalarKind;

static_assert(std::endian::native == std::endian::little);

char AssumptionError::ID;

void AssumptionError::log(raw_ostream &os) const {
  os << "these arguments need a kernel that is compiled without '"
     << optimization << "'";
}

static int64_t narrow(double value, const fltSemantics &semantics) {
  APFloat number(value);
  bool inexact = false;
  number.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
  return number.bitcastToAPInt().getSExtValue();
}

static int64_t pack(Argument argument, ScalarKind kind) {
  auto real = std::bit_cast<double>(argument.bits);
  switch (kind) {
  case ScalarKind::I1:
    return argument.bits != 0;
  case ScalarKind::I8:
    return SignExtend64<8>(argument.bits);
  case ScalarKind::I16:
    return SignExtend64<16>(argument.bits);
  case ScalarKind::I32:
    return SignExtend64<32>(argument.bits);
  case ScalarKind::F16:
    return narrow(real, APFloat::IEEEhalf());
  case ScalarKind::BF16:
    return narrow(real, APFloat::BFloat());
  case ScalarKind::F32:
    return std::bit_cast<int32_t>(static_cast<float>(real));
  case ScalarKind::I64:
  case ScalarKind::F64:
  case ScalarKind::Pointer:
    break;
  }
  return static_cast<int64_t>(argument.bits);
}

Expected<Kernel> Kernel::load(Device &device, launch::Recipe recipe,
                              StringRef image) {
  Kernel kernel(std::move(recipe));
  for (const launch::Variant &variant : kernel.recipe.variants) {
    auto function =
        device.load(image, variant.entry, variant.sharedBytes, variant.ctas);
    if (!function)
      return function.takeError();
    kernel.functions.push_back(std::move(*function));
  }
  return kernel;
}

Error Kernel::launch(const launch::Grid &grid, ArrayRef<Argument> arguments,
                     void *stream, ArrayRef<ArgumentSpan> spans,
                     Inspection *inspection) const {
  size_t count = recipe.parameters.size();
  if (arguments.size() != count)
    return createStringError("'" + recipe.name + "' was compiled for " +
                             Twine(count) + " run-time values, but got " +
                             Twine(arguments.size()));

  SmallVector<int64_t, 64> slots(count);
  SmallVector<void *, 64> pointers(count);
  SmallVector<launch::Span, 64> arrays(recipe.assumptions.empty() ? 0 : count);
  for (size_t i = 0; i < count; ++i) {
    const launch::Parameter &parameter = recipe.parameters[i];
    if (arguments[i].isReal != launch::isFloat(parameter.kind))
      return createStringError("'" + recipe.name + "' was compiled for '" +
                               parameter.name + "' of type " +
                               launch::nameOf(parameter.kind) + ", but got " +
                               (arguments[i].isReal ? "a float" : "no float"));
    slots[i] = pack(arguments[i], parameter.kind);
    pointers[i] = &slots[i];
    if (!arrays.empty())
      arrays[i] = arguments[i].span;
  }

  if (is_contained(grid, 0))
    return Error::success();
  launch::Facts facts{slots, grid, functions.front()->countProcessors(grid),
                      arrays};
  for (const launch::Assumption &assumption : recipe.assumptions)
    if (!assumption.holds.holds(facts))
      return make_error<AssumptionError>(assumption.optimization);
  Expected<launch::Choice> choice = recipe.choose(facts);
  if (!choice)
    return choice.takeError();
  if (is_contained(choice->grid, 0u))
    return Error::success();
  const launch::Variant &variant = recipe.variants[choice->variant];
  std::array<uint32_t, 3> logicalGrid;
  copy(grid, logicalGrid.begin());
  if (variant.takesGrid)
    append_range(pointers, make_pointer_range(logicalGrid));
  if (variant.scratchBytes)
    pointers.push_back(nullptr);
  size_t firstMap = pointers.size();
  SmallVector<MapArgument, 8> maps;
  for (const launch::TensorMap &map : variant.maps) {
    Expected<launch::MappedArray> array = map.bind(facts);
    if (!array && !map.chosenBy.empty()) {
      consumeError(array.takeError());
      return make_error<AssumptionError>(map.chosenBy);
    }
    if (!array)
      return createStringError("cannot launch '" + recipe.name +
                               "': " + toString(array.takeError()));
    maps.push_back({&map, *array});
    pointers.push_back(nullptr);
  }
  return functions[choice->variant]->launch(
      {choice->grid, variant.threads, variant.sharedBytes, stream, spans,
       recipe.cooperative, recipe.dependent, inspection, maps, firstMap,
       variant.scratchBytes, variant.takesGrid ? logicalGrid : choice->grid},
      pointers.data());
}

} // namespace tilewright::runtime
