//===- CodeBuilder.cpp - Shorthand for one thread's code ------------------===//

#include "CodeBuilder.h"

#include "tilewright/Dialect/Tile/Tile.h"

#include <bit>
#include <map>

using namespace mlir;
using namespace tilewright;

static constexpr unsigned globalAddressSpace = 1;

CodeBuilder::CodeBuilder(LLVM::LLVMFuncOp function)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()),
      function(function) {
  setInsertionPointToEnd(&function.front());
}

Type CodeBuilder::lowerElement(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<tile::PointerType>(element))
    return LLVM::LLVMPointerType::get(type.getContext(), globalAddressSpace);
  return element.isFloat(8) ? IntegerType::get(type.getContext(), 8) : element;
}

Value CodeBuilder::constant(TypedAttr value) {
  if (value.getType().isFloat(8))
    value = getIntegerAttr(getI8Type(),
                           cast<FloatAttr>(value).getValue().bitcastToAPInt());
  Value &known = constants[value];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    known = make<LLVM::ConstantOp>(value.getType(), value);
  }
  return known;
}

Value CodeBuilder::integer(Type type, int64_t value) {
  return constant(getIntegerAttr(type, APInt(type.getIntOrFloatBitWidth(),
                                             value, /*isSigned=*/true,
                                             /*implicitTrunc=*/true)));
}

Value CodeBuilder::real(Type type, double value) {
  return constant(getFloatAttr(type, value));
}

Value CodeBuilder::zero(Type type) {
  return type.isIntOrFloat() ? constant(getZeroAttr(type))
                             : make<LLVM::ZeroOp>(type);
}

Value CodeBuilder::compare(LLVM::ICmpPredicate predicate, Value value,
                           int64_t operand) {
  return make<LLVM::ICmpOp>(predicate, value,
                            integer(value.getType(), operand));
}

Value CodeBuilder::both(Value left, Value right) {
  if (!left || !right)
    return left ? left : right;
  return make<LLVM::AndOp>(left, right);
}

Value CodeBuilder::select(Value predicate, Value ifTrue, Value ifFalse) {
  if (!predicate || ifTrue == ifFalse)
    return ifTrue;
  return make<LLVM::SelectOp>(predicate, ifTrue, ifFalse);
}

Value CodeBuilder::bitcast(Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (isa<LLVM::LLVMPointerType>(type))
    return make<LLVM::IntToPtrOp>(type, value);
  if (isa<LLVM::LLVMPointerType>(value.getType()))
    return make<LLVM::PtrToIntOp>(type, value);
  return make<LLVM::BitcastOp>(type, value);
}

Value CodeBuilder::resize(Value value, unsigned bits) {
  unsigned from = value.getType().getIntOrFloatBitWidth();
  if (from == bits)
    return value;
  return from < bits ? make<LLVM::ZExtOp>(getIntegerType(bits), value)
                     : make<LLVM::TruncOp>(getIntegerType(bits), value);
}

/// The bits of `input` under `mask`, moved left by `distance`.
static Value moveBits(CodeBuilder &b, Value input, uint32_t mask,
                      int distance) {
  Value bits = b.with<LLVM::AndOp>(input, mask);
  if (distance == 0)
    return bits;
  return distance > 0 ? b.with<LLVM::ShlOp>(bits, distance)
                      : b.with<LLVM::LShrOp>(bits, -distance);
}

Value CodeBuilder::apply(const BitMatrix &matrix, Value input) {
  // The entries on one diagonal move together.
  std::map<int, uint32_t> diagonals;
  for (auto [i, column] : llvm::enumerate(matrix))
    for (uint32_t bit : BitMatrix::spread(column))
      diagonals[std::countr_zero(bit) - static_cast<int>(i)] |= 1U << i;
  Value result;
  for (auto [distance, mask] : diagonals) {
    Value term = moveBits(*this, input, mask, distance);
    result = result ? make<LLVM::XOrOp>(result, term) : term;
  }
  return result ? result : i32(0);
}

Value CodeBuilder::weigh(ArrayRef<int64_t> weights, Value input) {
  std::map<std::pair<int64_t, int>, uint32_t> groups;
  for (auto [i, weight] : llvm::enumerate(weights)) {
    if (weight == 0)
      continue;
    int twos = std::countr_zero(static_cast<uint64_t>(weight));
    groups[{weight >> twos, twos - static_cast<int>(i)}] |= 1U << i;
  }
  Value result;
  for (auto [key, mask] : groups) {
    Value term = moveBits(*this, input, mask, key.second);
    if (key.first != 1)
      term = with<LLVM::MulOp>(term, key.first);
    result = result ? make<LLVM::AddOp>(result, term) : term;
  }
  return result ? result : i32(0);
}

static unsigned getStoredBits(Type element) {
  return element.isIntOrFloat() ? std::max(element.getIntOrFloatBitWidth(), 8U)
                                : 64;
}

Value CodeBuilder::toVector(ArrayRef<Value> elements) {
  if (elements.size() == 1)
    return elements.front();
  Value vector = make<LLVM::PoisonOp>(VectorType::get(
      static_cast<int64_t>(elements.size()), elements.front().getType()));
  for (auto [i, element] : llvm::enumerate(elements))
    vector = make<LLVM::InsertElementOp>(vector, element,
                                         i32(static_cast<int64_t>(i)));
  return vector;
}

Values CodeBuilder::fromVector(Value vector) {
  auto type = dyn_cast<VectorType>(vector.getType());
  if (!type)
    return {vector};
  Values elements;
  for (int64_t i = 0; i < type.getNumElements(); ++i)
    elements.push_back(make<LLVM::ExtractElementOp>(vector, i32(i)));
  return elements;
}

Values CodeBuilder::pack(ArrayRef<Value> elements) {
  unsigned bits = getStoredBits(elements.front().getType());
  size_t perWord = std::clamp<size_t>(32 / bits, 1, elements.size());
  Values words;
  for (size_t i = 0; i < elements.size(); i += perWord) {
    Values group(elements.slice(i, perWord));
    for (Value &element : group)
      if (element.getType().isInteger(1))
        element = resize(element, bits);
    words.push_back(bitcast(toVector(group), getIntegerType(bits * perWord)));
  }
  return words;
}

Values CodeBuilder::unpack(ArrayRef<Value> words, Type element) {
  bool boolean = element.isInteger(1);
  Type stored = boolean ? getI8Type() : element;
  int64_t perWord =
      words.front().getType().getIntOrFloatBitWidth() / getStoredBits(element);
  Values elements;
  for (Value word : words)
    for (Value value : fromVector(bitcast(
             word, perWord > 1 ? VectorType::get(perWord, stored) : stored)))
      elements.push_back(boolean ? resize(value, 1) : value);
  return elements;
}

Value CodeBuilder::intrinsic(StringRef name, Type result, ValueRange operands) {
  if (!result) {
    LLVM::CallIntrinsicOp::create(*this, getStringAttr(name), operands);
    return nullptr;
  }
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name),
                                       operands)
      .getResult(0);
}

Value CodeBuilder::call(StringRef name, Type result, ValueRange operands) {
  auto module = function->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    InsertionGuard guard(*this);
    setInsertionPoint(function);
    callee = LLVM::LLVMFuncOp::create(
        *this, getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(result, to_vector(operands.getTypes())));
  }
  return LLVM::CallOp::create(*this, callee, operands).getResult();
}

Values CodeBuilder::assemble(StringRef text, StringRef constraints,
                             TypeRange outputs, ValueRange operands,
                             bool pure) {
  SmallVector<Type, 1> returned(outputs);
  if (outputs.size() > 1)
    returned = {LLVM::LLVMStructType::getLiteral(getContext(),
                                                 llvm::to_vector(outputs))};
  auto call = LLVM::InlineAsmOp::create(
      *this, returned, operands, text, constraints,
      /*has_side_effects=*/!pure, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  if (outputs.size() <= 1)
    return call->getResults();
  Values values;
  for (size_t i = 0; i < outputs.size(); ++i)
    values.push_back(
        make<LLVM::ExtractValueOp>(call.getResult(0), static_cast<int64_t>(i)));
  return values;
}

Value CodeBuilder::string(StringRef text) {
  OpBuilder outside(function);
  std::string name =
      "__tilewright_text" +
      std::to_string(function->getBlock()->getOperations().size());
  auto global = LLVM::GlobalOp::create(
      outside, getUnknownLoc(),
      LLVM::LLVMArrayType::get(getI8Type(), text.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Internal, name,
      getStringAttr(text.str() + '\0'),
      /*alignment=*/1, globalAddressSpace);
  return make<LLVM::AddrSpaceCastOp>(getType<LLVM::LLVMPointerType>(),
                                     make<LLVM::AddressOfOp>(global));
}

Value CodeBuilder::allocate(Type type) {
  Value one = i32(1);
  Value &slot = stackSlots[type];
  if (!slot) {
    InsertionGuard guard(*this);
    setInsertionPointAfterValue(one);
    slot = make<LLVM::AllocaOp>(getType<LLVM::LLVMPointerType>(), type, one);
  }
  return slot;
}

Values CodeBuilder::when(Value predicate, function_ref<Values()> body,
                         ArrayRef<Value> otherwise) {
  if (!predicate)
    return body();
  Block *before = getInsertionBlock(), *inside = addBlock();
  setInsertionPointToEnd(inside);
  Values results = body();
  Block *after = addBlock(ValueRange(results).getTypes());
  LLVM::BrOp::create(*this, results, after);
  setInsertionPointToEnd(before);
  for (auto [i, result] : llvm::enumerate(results))
    result = otherwise.empty() ? zero(result.getType()) : otherwise[i];
  LLVM::CondBrOp::create(*this, predicate, inside, ValueRange(), after,
                         results);
  setInsertionPointToEnd(after);
  return Values(after->getArguments());
}

Values CodeBuilder::dispatch(Value index, unsigned count,
                             function_ref<Values(unsigned)> body) {
  SmallVector<std::pair<Block *, Values>> ends;
  for (unsigned i = 0; i < count; ++i) {
    Block *rest = nullptr;
    if (i + 1 < count) {
      Block *taken = addBlock();
      rest = addBlock();
      LLVM::CondBrOp::create(*this, compare(LLVM::ICmpPredicate::eq, index, i),
                             taken, rest);
      setInsertionPointToEnd(taken);
    }
    Values results = body(i);
    ends.emplace_back(getInsertionBlock(), results);
    if (rest)
      setInsertionPointToEnd(rest);
  }
  Block *after = addBlock(ValueRange(ends.front().second).getTypes());
  for (auto &[end, results] : ends) {
    setInsertionPointToEnd(end);
    LLVM::BrOp::create(*this, results, after);
  }
  setInsertionPointToEnd(after);
  return Values(after->getArguments());
}

Block *CodeBuilder::addBlock(TypeRange arguments) {
  Block *block = &function.getBody().emplaceBlock();
  for (Type type : arguments)
    block->addArgument(type, getLoc());
  return block;
}
