#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "model/spec.h"

// The speeds that this home's jobs have run at. They stay when a job is deleted.
namespace spikefit::jobs {

struct Speed {
  std::string device_kind;  // Speeds are compared only within one kind.
  Request request;
  int64_t vocab_size = 0;
  int64_t threads = 1;
  int64_t ranks = 1;
  double step_seconds = 0;
  int64_t steps = 0;            // That it was measured over.
  double overhead_seconds = 0;  // Allocating, the first weights, and saving.
  double bytes_per_token = 1;   // Of its training text.

  Spec spec() const {
    return {request, vocab_size, Purpose::training, static_cast<int>(threads), static_cast<int>(ranks)};
  }
};

fs::path speeds_path();

// The name of the processor or the card, with the other settings that one speed cannot be carried across.
// It is not set for a card whose name is not known.
std::optional<std::string> device_kind(const Spec& spec, const std::optional<std::string>& gpu_name);

// The newest first. A file that cannot be read counts as empty.
std::vector<Speed> read_speeds();

// Keeps the latest few of each kind. It does not fail, because a job must not be lost over a forecast.
void add_speed(const Speed& speed, const std::string& job_id);

}  // namespace spikefit::jobs
