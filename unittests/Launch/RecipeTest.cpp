//===- RecipeTest.cpp - The launch recipe and its expressions -------------===//

#include "tilewright/Launch/Recipe.h"

#include <gtest/gtest.h>

using namespace tilewright::launch;

static Expression parsed(llvm::StringRef text) {
  return llvm::cantFail(Expression::parse(text));
}

static std::optional<int64_t> valueOf(llvm::StringRef text) {
  return parsed(text).evaluate({{7, -7, 0, INT64_MAX},
                                {2, 3, 5},
                                132,
                                {{16, 32}, {32, 48}, {31, 40}, {}}});
}

template <typename T>
static testing::AssertionResult failsWith(llvm::Expected<T> result,
                                          llvm::StringRef part) {
  if (result)
    return testing::AssertionFailure() << "succeeded";
  std::string message = llvm::toString(result.takeError());
  return testing::AssertionResult(llvm::StringRef(message).contains(part))
         << message;
}

TEST(Expression, HasThePrecedenceOfC) {
  EXPECT_EQ(valueOf("1 + 2 * 3"), 7);
  EXPECT_EQ(valueOf("(1 + 2) * 3"), 9);
  EXPECT_EQ(valueOf("20 - 5 - 3"), 12);
  EXPECT_EQ(valueOf("100 / 10 / 5"), 2);
  EXPECT_EQ(valueOf("1 || 0 && 0"), 1);
  EXPECT_EQ(valueOf("1 < 2 == 3 > 4"), 0);
  EXPECT_EQ(valueOf("2 <= 2 && 2 >= 2 && 1 != 2"), 1);
  EXPECT_EQ(valueOf("!0 + -3"), -2);
}

TEST(Expression, ReadsParametersAndTheGrid) {
  EXPECT_EQ(valueOf("grid.x + 10 * grid.y + 100 * grid.z"), 532);
  EXPECT_EQ(valueOf("min($0, 3) + max($1, -9)"), -4);
}

TEST(Expression, KnowsTheDeviceAndWhichArraysAreApart) {
  EXPECT_EQ(valueOf("min(processors, 500)"), 132);
  EXPECT_EQ(valueOf("apart($0, $1) && apart($1, $0)"), 1);
  for (const char *text : {"apart($0, $0)", "apart($0, $2)", "apart($2, $1)",
                           "apart($0, $3)", "apart($0, $9)"})
    EXPECT_EQ(valueOf(text), 0) << text;
  EXPECT_TRUE(failsWith(Expression::parse("apart($0, 16)"), "expected '$'"));
}

TEST(Expression, KnowsHowFarAnArrayReaches) {
  auto holds = [](llvm::StringRef text) {
    return parsed(text).evaluate(
        {{64, 80, 64}, {1, 1, 1}, 1, {{64, 96}, {64, 96}, {}}});
  };
  EXPECT_EQ(holds("within($0, 32)"), 1);
  // Too long, reaching back before its address, and of unknown size.
  for (const char *text :
       {"within($0, 31)", "within($0, -1)", "within($1, 99)", "within($2, 99)"})
    EXPECT_EQ(holds(text), 0) << text;
}

TEST(Expression, DivisionTruncatesAndCdivRoundsUp) {
  EXPECT_EQ(valueOf("$1 / 2"), -3);
  EXPECT_EQ(valueOf("$1 % 2"), -1);
  EXPECT_EQ(valueOf("int32(40000 * 65536) + int32(4294967304)"), -1673527288);
  EXPECT_EQ(valueOf("cdiv($0, 2)"), 4);
  EXPECT_EQ(valueOf("cdiv($1, 2)"), -3);
  EXPECT_EQ(valueOf("cdiv($3, 2)"), int64_t{1} << 62);
}

TEST(Expression, OverflowAndDivisionByZeroGiveNothing) {
  for (const char *text : {"$3 + 1", "$3 * 2", "-$3 - 2", "(-$3 - 1) / -1",
                           "1 / $2", "1 % $2", "cdiv(1, $2)", "$4"})
    EXPECT_EQ(valueOf(text), std::nullopt) << text;
  EXPECT_EQ(valueOf("$2 != 0 && 1 / $2"), 0);
  EXPECT_EQ(valueOf("$2 == 0 || 1 / $2"), 1);
}

TEST(Expression, MalformedTextIsAnError) {
  for (const char *text : {"", "1 +", "(1", "1 2", "min(1)", "$", "$-1", "x",
                           "grid.w", "1 = 1", "99999999999999999999"})
    EXPECT_TRUE(failsWith(Expression::parse(text), "expected")) << text;
  EXPECT_TRUE(failsWith(Expression::parse("1 + ?"), "operand at column 5"));
  EXPECT_TRUE(failsWith(Expression::parse(std::string(100000, '(')), "longer"));
}

static Recipe plainRecipe() {
  return Recipe::plain("k", "sm_90a",
                       {{"p", ScalarKind::Pointer},
                        {"n", ScalarKind::I32},
                        {"scale", ScalarKind::F32}},
                       128, 1024);
}

static Recipe guardedRecipe() {
  Recipe recipe = plainRecipe();
  recipe.variants.insert(
      recipe.variants.begin(),
      {"fast",
       384,
       2048,
       {parsed("$0 % 128 == 0"), parsed("64 / $1 > 0")},
       {parsed("min(grid.x * grid.y, 132)"), parsed("1"), parsed("1")}});
  return recipe;
}

static llvm::Expected<Recipe> parseWith(const std::string &from,
                                        const std::string &to) {
  std::string text = guardedRecipe().serialize();
  return Recipe::parse(text.replace(text.find(from), from.size(), to));
}

TEST(Recipe, KeepsItsAssumptionsAndWhatElseTheKernelTakes) {
  Recipe recipe = plainRecipe();
  recipe.assumptions.push_back({"alignment", parsed("$1 % 8 == 0")});
  recipe.variants[0].takesGrid = true;
  recipe.variants[0].scratchBytes = 256;
  Recipe read = llvm::cantFail(Recipe::parse(recipe.serialize()));
  ASSERT_EQ(read.assumptions.size(), 1u);
  EXPECT_EQ(read.assumptions[0].optimization, "alignment");
  EXPECT_EQ(read.assumptions[0].holds.str(), "$1 % 8 == 0");
  EXPECT_TRUE(read.variants[0].takesGrid);
  EXPECT_EQ(read.variants[0].scratchBytes, 256u);

  recipe.variants[0].scratchBytes = 100;
  EXPECT_TRUE(failsWith(Recipe::parse(recipe.serialize()), "multiple of 128"));
  read.assumptions[0].holds = parsed("$2 > 0");
  EXPECT_TRUE(
      failsWith(Recipe::parse(read.serialize()), "no integer or pointer"));
}

TEST(Recipe, Version1StaysReadable) {
  Recipe recipe = llvm::cantFail(Recipe::parse(R"({
    "version": 1, "name": "k", "target": "sm_90a",
    "parameters": [{"name": "p", "kind": "pointer"},
                   {"name": "n", "kind": "i32"},
                   {"name": "scale", "kind": "f32"}],
    "variants": [{"entry": "k", "threads": 128, "shared_bytes": 1024,
                  "guards": [], "grid": ["grid.x", "grid.y", "grid.z"]}]})"));
  EXPECT_EQ(recipe.serialize(), plainRecipe().serialize());
}

TEST(Recipe, RoundTrips) {
  std::string text = guardedRecipe().serialize();
  EXPECT_EQ(llvm::cantFail(Recipe::parse(text)).serialize(), text);
}

TEST(Recipe, AFailedGuardRunsThePlainVariant) {
  auto choose = [](int64_t address, int64_t n) {
    Choice choice =
        llvm::cantFail(guardedRecipe().choose({{address, n, 0}, {20, 30, 1}}));
    return std::pair(choice.variant, choice.grid);
  };
  using Extents = std::array<uint32_t, 3>;
  EXPECT_EQ(choose(256, 8), std::pair(0u, Extents{132, 1, 1}));
  EXPECT_EQ(choose(272, 8), std::pair(1u, Extents{20, 30, 1}));
  EXPECT_EQ(choose(256, 0), std::pair(1u, Extents{20, 30, 1}));
}

TEST(Recipe, AGridThatNoGpuLaunchesIsAnError) {
  EXPECT_TRUE(
      failsWith(plainRecipe().choose({{0, 0, 0}, {1, 65536, 1}}), "axis 1"));
}

TEST(Recipe, KeepsTheSizeOfAClusterAndCountsPrograms) {
  Recipe recipe = llvm::cantFail(
      Recipe::parse(Recipe::plain("k", "sm_90a", {}, 128, 0, 16).serialize()));
  EXPECT_EQ(recipe.variants[0].ctas, 16u);
  constexpr int64_t most = (1 << 27) - 1;
  EXPECT_EQ(llvm::cantFail(recipe.choose({{}, {most, 1, 1}})).grid[0], most);
  EXPECT_TRUE(failsWith(recipe.choose({{}, {most + 1, 1, 1}}),
                        "134217728 programs of 16 CTAs"));
  for (const char *bad :
       {"\"ctas\":0", "\"ctas\":3", "\"ctas\":32", "\"ctas\":-2"})
    EXPECT_TRUE(failsWith(parseWith("\"ctas\":1", bad), "a power of two"));
}

TEST(Recipe, RefusesWhatCouldNotBeLaunched) {
  EXPECT_TRUE(failsWith(Recipe::parse("{"), "invalid launch recipe"));
  EXPECT_TRUE(failsWith(Recipe::parse("[]"), "expected object"));
  EXPECT_TRUE(failsWith(parseWith("\"version\":1", "\"version\":2"),
                        "it has version 2"));
  EXPECT_TRUE(failsWith(parseWith("i32", "i33"), "parameters[1].kind"));
  EXPECT_TRUE(failsWith(parseWith("$1", "$2"), "no integer or pointer"));
  EXPECT_TRUE(failsWith(parseWith("$1", "$3"), "no integer or pointer"));
  EXPECT_TRUE(failsWith(parseWith("384", "0"), "out of range"));
  EXPECT_TRUE(failsWith(parseWith("2048", "-1"), "out of range"));
  EXPECT_TRUE(failsWith(parseWith("\"grid.x\",", ""), "three expressions"));
  EXPECT_TRUE(failsWith(parseWith("[]", "[\"1\"]"), "has no guards"));
}

TEST(Recipe, EveryTruncationIsAnError) {
  std::string text = guardedRecipe().serialize();
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_TRUE(failsWith(Recipe::parse(text.substr(0, size)), "invalid"));
}
