// CTest runs the kernels' tests again under each cap of ONEDNN_MAX_CPU_ISA. On a processor that lacks the instructions,
// that would only repeat a lesser set, so such a run is skipped.

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <string>

namespace {

class InstructionSet : public testing::Environment {
  void SetUp() override {
    const std::map<std::string, int> supported = {{"AVX2", __builtin_cpu_supports("avx2")},
                                                  {"AVX2_VNNI", __builtin_cpu_supports("avxvnni")},
                                                  {"AVX512_CORE", __builtin_cpu_supports("avx512bw")},
                                                  {"AVX512_CORE_VNNI", __builtin_cpu_supports("avx512vnni")}};
    const char* cap = std::getenv("ONEDNN_MAX_CPU_ISA");
    const auto found = supported.find(cap != nullptr ? cap : "");
    if (found != supported.end() && found->second == 0) GTEST_SKIP() << "This processor lacks " << cap;
  }
};

const testing::Environment* const kRegistered = testing::AddGlobalTestEnvironment(new InstructionSet);

}  // namespace
