#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spikefit/error.h"

namespace spikefit {

// All that decides which card a launch uses.
struct Visibility {
  std::optional<std::string> cuda_visible_devices;
  std::optional<std::string> nvidia_visible_devices;
  std::vector<std::string> cuda_uuids;  // The driver's devices, to which it has applied CUDA_VISIBLE_DEVICES.
  std::vector<std::string> nvml_uuids;  // Every card, by NVML index.
};

struct Selection {
  std::string uuid;
  std::optional<Message> reason;  // Why there is none.
  // Its place among the driver's devices. Not set for a MIG slice that the driver does not show unless asked to.
  std::optional<int> ordinal;
};

// The visible card with the number `rank`. Where there are too few cards, the numbers wrap around.
Selection select_card(const Visibility& visibility, int64_t rank = 0);

// Every visible card once, in the order of their numbers.
std::vector<Selection> visible_cards(const Visibility& visibility);

// Whether this is the UUID or its start, in either case.
bool abbreviates(const std::string& entry, const std::string& uuid);

}  // namespace spikefit
