//===- TensorMapTest.cpp - Tensor maps and their limits -------------------===//

#include "tilewright/Launch/Recipe.h"

#include <gtest/gtest.h>

using namespace tilewright::launch;

static Expression parsed(llvm::StringRef text) {
  return llvm::cantFail(Expression::parse(text));
}

/// Its parameters are the address, the rows and their stride.
static TensorMap tiled() {
  return {"x",
          ScalarKind::F16,
          parsed("$0"),
          {parsed("$1"), parsed("64")},
          {parsed("2 * $2")},
          {8, 64},
          128};
}

static TensorMap im2col() {
  TensorMap map = tiled();
  map.shape = {parsed("2"), parsed("$1"), parsed("9"), parsed("64")};
  map.strides.assign(3, parsed("2 * $2"));
  map.lower = {-1, -128};
  map.upper = {-2, 127};
  map.elementStrides = {1, 2, 8, 1};
  return map;
}

static std::string problemOf(const TensorMap &map,
                             llvm::ArrayRef<int64_t> arguments = {256, 5, 64}) {
  if (llvm::Error error = map.checkStatic())
    return llvm::toString(std::move(error));
  return llvm::toString(map.bind({arguments, {1, 1, 1}}).takeError());
}

static testing::AssertionResult has(llvm::StringRef text,
                                    llvm::StringRef part) {
  return testing::AssertionResult(text.contains(part)) << text.str();
}

TEST(TensorMap, SurvivesSerialisation) {
  Recipe recipe = Recipe::plain("k", "sm_90a",
                                {{"x", ScalarKind::Pointer},
                                 {"n", ScalarKind::I32},
                                 {"s", ScalarKind::I64}},
                                128, 0);
  EXPECT_FALSE(has(recipe.serialize(), "maps"));
  recipe.variants[0].maps = {tiled(), im2col()};
  recipe.variants[0].maps[0].fillsNaN = true;
  recipe.variants[0].maps[1].isUnsigned = true;
  Recipe copy = llvm::cantFail(Recipe::parse(recipe.serialize()));
  EXPECT_EQ(copy.serialize(), recipe.serialize());
  EXPECT_EQ(copy.variants[0].maps[1].lower, im2col().lower);

  recipe.parameters.pop_back();
  EXPECT_TRUE(has(llvm::toString(Recipe::parse(recipe.serialize()).takeError()),
                  "reads $2"));
}

TEST(TensorMap, RefusesStaticFieldsWithTheirLimits) {
  EXPECT_EQ(problemOf(tiled()), "");
  EXPECT_EQ(problemOf(im2col()), "");
  auto with = [](TensorMap map, auto field, auto... values) {
    map.*field = {values...};
    return problemOf(map);
  };
  using T = TensorMap;
  EXPECT_EQ(with(tiled(), &T::box, 257, 64),
            "the descriptor 'x' has box[0] = 257, but TMA allows 1 to 256");
  EXPECT_TRUE(has(with(tiled(), &T::box, 8, 4),
                  "8 bytes, but TMA needs a multiple of 16"));
  EXPECT_TRUE(has(with(tiled(), &T::box, 8, 128), "swizzle allows up to 128"));
  EXPECT_TRUE(has(with(tiled(), &T::box, 8), "a box of rank 1"));
  EXPECT_TRUE(has(with(tiled(), &T::swizzleBytes, 16u), "0, 32, 64 or 128"));
  EXPECT_TRUE(has(with(tiled(), &T::shape), "rank 0"));
  EXPECT_TRUE(has(with(tiled(), &T::element, ScalarKind::I1), "type i1"));
  EXPECT_TRUE(has(with(im2col(), &T::box, 1025, 64), "1 to 1024"));
  EXPECT_TRUE(has(with(im2col(), &T::upper, 0, 128),
                  "upper corner[1] = 128, but TMA allows -128 to 127"));
  EXPECT_TRUE(has(with(im2col(), &T::elementStrides, 1, 9, 1, 1), "1 to 8"));
  TensorMap integers = tiled();
  integers.element = ScalarKind::I16;
  EXPECT_TRUE(has(with(integers, &T::fillsNaN, true), "needs a float type"));
}

TEST(TensorMap, PaddedFP4HasItsOwnLimits) {
  TensorMap map = tiled();
  map.isPaddedFP4 = true;
  EXPECT_TRUE(has(problemOf(map), "needs an array of bytes"));
  map.element = ScalarKind::I8;
  map.box.back() = 128;
  map.shape.back() = map.shape.front();
  EXPECT_EQ(problemOf(map, {256, 128, 64}), "");
  EXPECT_TRUE(has(problemOf(map, {256, 192, 64}), "a multiple of 128 values"));
  EXPECT_TRUE(has(problemOf(map, {272, 128, 64}), "multiples of 32 bytes"));
  EXPECT_TRUE(has(problemOf(map, {256, 128, 72}), "multiples of 32 bytes"));
}

TEST(TensorMap, RefusesArraysUnlessTheyAreEmpty) {
  EXPECT_TRUE(has(problemOf(tiled(), {264, 5, 64}), "address 0x108"));
  EXPECT_TRUE(has(problemOf(tiled(), {256, -1, 64}), "shape[0] = -1"));
  EXPECT_TRUE(has(problemOf(tiled(), {256, 5, 68}), "strides[0] = 136 bytes"));
  EXPECT_TRUE(has(problemOf(tiled(), {256, 5, -64}), "strides[0] = -128"));
  EXPECT_TRUE(has(problemOf(tiled(), {256, 5, INT64_MAX}), "overflows"));
  EXPECT_TRUE(has(problemOf(im2col(), {256, 1, 64}), "leave no pixel"));
  EXPECT_EQ(problemOf(im2col(), {256, 2, 64}), "");
  EXPECT_EQ(problemOf(tiled(), {0, 0, 3}), "");
  EXPECT_EQ(problemOf(im2col(), {0, 0, 3}), "");
}
