//===- KernelTest.cpp - Packing arguments, and choosing a variant ---------===//

#include "tilewright/Runtime/Kernel.h"

#include <gtest/gtest.h>

using namespace tilewright;
using namespace tilewright::runtime;
using launch::ScalarKind;

namespace {

/// Keeps the last launch of a kernel with one parameter.
struct Recorder : Device {
  struct Entry : Function {
    int64_t countProcessors(const launch::Grid &) const override { return 4; }
    Entry(Recorder &device, llvm::StringRef name)
        : device(device), name(name) {}
    llvm::Error launch(const LaunchConfig &config, void **values) override {
      device.entry = name;
      device.config = config;
      device.slot = *static_cast<uint64_t *>(values[0]);
      return llvm::Error::success();
    }
    Recorder &device;
    std::string name;
  };

  llvm::Expected<std::unique_ptr<Function>>
  load(llvm::StringRef, llvm::StringRef name, uint32_t, uint32_t) override {
    return std::make_unique<Entry>(*this, name);
  }

  std::string run(const launch::Recipe &recipe, llvm::ArrayRef<Argument> values,
                  launch::Grid grid = {3, 2, 1}) {
    entry.clear();
    Kernel kernel = llvm::cantFail(Kernel::load(*this, recipe, ""));
    return llvm::toString(kernel.launch(grid, values, nullptr, {}));
  }

  std::string entry;
  LaunchConfig config;
  uint64_t slot = 0;
};

} // namespace

static launch::Recipe taking(ScalarKind kind) {
  return launch::Recipe::plain("k", "sm_80", {{"x", kind}}, 64, 16);
}

static uint64_t packed(ScalarKind kind, Argument value, unsigned bytes) {
  Recorder device;
  EXPECT_EQ(device.run(taking(kind), value), "");
  return device.slot & (~uint64_t{0} >> (64 - 8 * bytes));
}

TEST(Kernel, PacksEachKind) {
  EXPECT_EQ(packed(ScalarKind::I1, Argument::integer(256), 1), 1u);
  EXPECT_EQ(packed(ScalarKind::I8, Argument::integer(-2), 1), 0xfeu);
  EXPECT_EQ(packed(ScalarKind::I16, Argument::integer(-2), 2), 0xfffeu);
  EXPECT_EQ(packed(ScalarKind::I32, Argument::integer(-2), 4), 0xfffffffeu);
  EXPECT_EQ(packed(ScalarKind::I64, Argument::integer(-2), 8), ~uint64_t{1});
  EXPECT_EQ(packed(ScalarKind::F16, Argument::real(0.1), 2), 0x2e66u);
  EXPECT_EQ(packed(ScalarKind::BF16, Argument::real(0.1), 2), 0x3dcdu);
  EXPECT_EQ(packed(ScalarKind::F32, Argument::real(0.1), 4), 0x3dcccccdu);
  EXPECT_EQ(packed(ScalarKind::F64, Argument::real(0.1), 8),
            0x3fb999999999999au);
}

TEST(Kernel, GuardsSeeTheValueThatTheKernelSees) {
  launch::Recipe recipe = taking(ScalarKind::I32);
  launch::Variant fast = recipe.variants[0];
  fast.entry = "fast";
  fast.threads = 96;
  fast.guards = {llvm::cantFail(launch::Expression::parse("$0 > 0"))};
  recipe.variants.insert(recipe.variants.begin(), fast);

  Recorder device;
  EXPECT_EQ(device.run(recipe, Argument::integer(5)), "");
  EXPECT_EQ(device.entry, "fast");
  EXPECT_EQ(device.config.threads, 96u);
  EXPECT_EQ(device.run(recipe, Argument::integer(0xffffffff)), "");
  EXPECT_EQ(device.entry, "k");
  EXPECT_EQ(device.config.threads, 64u);
}

TEST(Kernel, AFalseAssumptionRunsNothingAndNamesItsOptimisation) {
  launch::Recipe recipe = taking(ScalarKind::I32);
  recipe.assumptions.push_back(
      {"signs", llvm::cantFail(launch::Expression::parse("64 / $0 >= 0"))});
  Recorder device;
  EXPECT_EQ(device.run(recipe, Argument::integer(5)), "");
  for (int64_t value : {-5, 0}) {
    EXPECT_EQ(device.run(recipe, Argument::integer(value)),
              "these arguments need a kernel that is compiled without 'signs'");
    EXPECT_EQ(device.entry, "");
  }
}

TEST(Kernel, AnEmptyGridRunsNothing) {
  Recorder device;
  EXPECT_EQ(
      device.run(taking(ScalarKind::I32), Argument::integer(1), {4, 0, 1}), "");
  EXPECT_EQ(device.entry, "");
}

TEST(Kernel, RefusesArgumentsThatDoNotFitTheRecipe) {
  Recorder device;
  EXPECT_EQ(device.run(taking(ScalarKind::I32), {}),
            "'k' was compiled for 1 run-time values, but got 0");
  EXPECT_EQ(device.run(taking(ScalarKind::I32), Argument::real(1)),
            "'k' was compiled for 'x' of type i32, but got a float");
  EXPECT_EQ(device.entry, "");
}
