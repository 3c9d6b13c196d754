//===- CudaDriverTest.cpp - Our declarations against cuda.h ---------------===//

#include "../../lib/Runtime/CudaDriver.h"
#include "Plain.h"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
// CUDA 13 renames this, but the driver keeps the symbol that we use.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *, CUevent, CUevent);

using namespace tilewright::runtime;

TEST(CudaDriver, FunctionsHaveTheHeadersSymbolsAndTypes) {
#define CHECK(name, ...)                                                       \
  EXPECT_STREQ(#name, SPELL(name));                                            \
  EXPECT_TRUE((std::is_same_v<Plain<decltype(name)>::type, int(__VA_ARGS__)>)) \
      << #name;
  TILEWRIGHT_CUDA_FUNCTIONS(CHECK)
#undef CHECK
}

TEST(CudaDriver, ConstantsHaveTheHeadersValues) {
#define CHECK(name, original, value) EXPECT_EQ(cuda::name, original);
  TILEWRIGHT_CUDA_CONSTANTS(CHECK)
#undef CHECK
}

TEST(CudaDriver, StructuresHaveTheHeadersLayouts) {
  using cuda::LaunchAttribute, cuda::LaunchSettings;
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value),
            offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchSettings), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchSettings, block),
            offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchSettings, sharedBytes),
            offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchSettings, stream),
            offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchSettings, attributes),
            offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchSettings, attributeCount),
            offsetof(CUlaunchConfig, numAttrs));
}
#else
TEST(CudaDriver, MatchesTheHeader) { GTEST_SKIP() << "there is no cuda.h"; }
#endif
