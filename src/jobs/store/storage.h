#pragma once

#include <string>

#include "jobs/store/database.h"

// What stays in the home, and what may go.
namespace spikefit::jobs {

// Marks a dataset as the user's own, which clean() leaves. Others are copies of files that the user still has.
void keep_dataset(Database& store, const std::string& dataset_id);
// One that an unfinished job reads fails as `conflict`.
void delete_dataset(Database& store, const std::string& dataset_id);

struct Cleaned {
  int64_t checkpoint_bytes = 0;
  int64_t text_bytes = 0;      // Copies of files, token files and unnamed tokenizers.
  int64_t leftover_bytes = 0;  // What killed processes left.
  bool busy = false;           // A launch, upload or evaluation was under way, so only checkpoints were looked at.
};

// Removes what no live or resumable job needs. Models and uploads stay.
Cleaned clean(Database& store);

}  // namespace spikefit::jobs
