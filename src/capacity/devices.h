#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spikefit/capacity.h"

// Every function here is safe on any thread, and returns within 5 s whatever the driver does.
namespace spikefit {

inline constexpr double kBytesPerMb = 1 << 20;

// One device's memory at one moment, in MiB.
struct Memory {
  struct Amounts {
    double available_mb = 0;
    double total_mb = 0;
  };

  std::optional<Amounts> amounts;
  std::string reason;  // Why there are no amounts.
  std::optional<int64_t> gpu_index;
  std::optional<std::string> gpu_name;
  std::optional<std::string> gpu_uuid;
  // The CUDA_VISIBLE_DEVICES for a worker, so that the card checked is the card used: the UUID, or "" where the
  // settings select no card. Not set on `cpu`, or where the driver gave no answer.
  std::optional<std::string> pin;
  std::vector<Capacity::Process> processes;
  bool hypothetical = false;
};

// Whether this host has an NVIDIA driver, working or not.
bool has_gpu_driver();

// DEVICE, else `cuda` on a host with a driver, else `cpu`. Any other DEVICE fails as `invalid_request`.
Device default_device();

// Read afresh. On `cuda` this is the visible card number `local_rank`, counting round where there are too few.
Memory read_memory(Device device, int64_t local_rank = 0);

// The card with this full UUID, read afresh, whatever the visibility settings say.
Memory read_card(const std::string& uuid);

// The imagined card of a what-if query, if the options give one. Throws InvalidRequest.
std::optional<Memory> imagined_memory(const CapacityOptions& options);

// Every card that nvidia-smi would show, in its order.
std::vector<Memory> read_cards();

}  // namespace spikefit
