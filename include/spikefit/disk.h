#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What takes the room in the home folder. spikefit.h includes this.
namespace spikefit {

struct DiskUsage {
  // One job, model, dataset or tokenizer.
  struct Item {
    std::string path;  // Relative to the home folder.
    std::optional<std::string> name;
    int64_t bytes = 0;
  };

  std::string home;
  int64_t job_bytes = 0;  // Checkpoints and logs.
  int64_t model_bytes = 0;
  int64_t text_bytes = 0;  // Stored texts and token caches.
  int64_t tokenizer_bytes = 0;
  int64_t other_bytes = 0;            // The store of jobs and metrics, and all else in the folder.
  int64_t cleanable_bytes = 0;        // What clean() would free now.
  std::optional<int64_t> free_bytes;  // On the home's file system.
  std::vector<Item> largest;          // The largest first.

  int64_t total_bytes() const { return job_bytes + model_bytes + text_bytes + tokenizer_bytes + other_bytes; }
};

// Measures the home folder, and lists at most `limit` items. It removes nothing.
DiskUsage disk(int64_t limit = 20);

}  // namespace spikefit
