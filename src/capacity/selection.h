#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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
  std::string reason;  // Why there is none.
};

// The visible card number `rank`, counting round where there are too few.
Selection select_card(const Visibility& visibility, int64_t rank = 0);

}  // namespace spikefit
