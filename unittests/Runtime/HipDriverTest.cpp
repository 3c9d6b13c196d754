//===- HipDriverTest.cpp - Our declarations against HIP's headers ---------===//

#include "../../lib/Runtime/HipDriver.h"
#include "Plain.h"

#include <gtest/gtest.h>

#if __has_include(<hip/hip_runtime_api.h>)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>

using namespace tilewright::runtime;

TEST(HipDriver, FunctionsHaveTheHeadersSymbolsAndTypes) {
#define CHECK(name, ours)                                                      \
  EXPECT_STREQ(#name, SPELL(name));                                            \
  EXPECT_TRUE((std::is_same_v<Plain<decltype(name)>::type, ours>)) << #name;
  TILEWRIGHT_HIP_FUNCTIONS(CHECK)
#undef CHECK
}

TEST(HipDriver, ConstantsHaveTheHeadersValues) {
#define CHECK(name, original, value) EXPECT_EQ(hip::name, original);
  TILEWRIGHT_HIP_CONSTANTS(CHECK)
#undef CHECK
}

TEST(HipDriver, PropertiesHaveTheHeadersLayout) {
  using Ours = hip::DeviceProperties;
  using Theirs = hipDeviceProp_tR0600;
  EXPECT_EQ(sizeof(Ours), sizeof(Theirs));
  EXPECT_EQ(alignof(Ours), alignof(Theirs));
  EXPECT_EQ(offsetof(Ours, name), offsetof(Theirs, name));
  EXPECT_EQ(offsetof(Ours, architecture), offsetof(Theirs, gcnArchName));
}
#else
TEST(HipDriver, MatchesTheHeaders) { GTEST_SKIP() << "there are no headers"; }
#endif
