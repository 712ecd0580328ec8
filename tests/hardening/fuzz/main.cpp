// libFuzzer's entry points. The last argument is the corpus folder, whose name picks the target.
#include <cstdint>

#include "targets.h"

namespace {
const spikefit::fuzz::Target* chosen = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace spikefit;
  const fs::path last = (*arguments)[*count - 1];
  // A find is replayed from a file in that folder.
  const fs::path corpus = fs::is_directory(last) ? last : last.parent_path();
  for (const fuzz::Target* target : fuzz::kTargets) {
    if (corpus.filename() == target->name) chosen = target;
  }
  fuzz::require(chosen != nullptr, "the last argument is a folder named after a target, or a file in one");
  int number = 0;
  for (const std::string& seed : chosen->seeds()) fuzz::overwrite(corpus / ("seed-" + std::to_string(++number)), seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
