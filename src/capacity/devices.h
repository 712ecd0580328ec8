#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spikefit/capacity.h"

// Every function here is safe on any thread. All but read_memory_for_launch() return within 5 s whatever the driver
// does.
namespace spikefit {

inline constexpr double kBytesPerMb = 1 << 20;

// One device's memory at one moment, in MiB.
struct Memory {
  struct Amounts {
    double available_mb = 0;
    double total_mb = 0;
  };

  std::optional<Amounts> amounts;
  std::optional<Message> reason;  // Why there are no amounts.
  bool timed_out = false;         // The reason is that the driver did not answer in time.
  std::optional<int64_t> gpu_index;
  std::optional<std::string> gpu_name;
  std::optional<std::string> gpu_uuid;
  // The CUDA_VISIBLE_DEVICES for a worker, so that the card checked is the card used: the UUID, or "" where the
  // settings select no card. Not set on `cpu`, or where the driver gave no answer.
  std::optional<std::string> pin;
  std::optional<int> gpu_ordinal;  // The card's number in this process's own CUDA driver, if that shows it.
  std::vector<Capacity::Process> processes;
  bool hypothetical = false;
};

// Whether this host has an NVIDIA driver, working or not.
bool has_gpu_driver();

// DEVICE, else `cuda` on a host with a driver, else `cpu`. Any other DEVICE fails as `invalid_request`.
Device default_device();

// Reads the memory afresh. On `cuda` this is the visible card with the number `local_rank`, which wraps around where
// there are too few.
Memory read_memory(Device device, int64_t local_rank = 0);

// The same, but it gives a slow driver 30 seconds more, because a launch without an answer would go unchecked.
Memory read_memory_for_launch(Device device, int64_t local_rank = 0);

// Hides every other card from this process, and makes this the card that read_memory() reads. Call it before CUDA
// starts, and before any other thread does.
void pin_process(const std::string& uuid);

// The Spec::gpu_ordinal that puts an engine of this process on the card that was read. Fails as `cuda_unavailable`
// where the settings select no card that this process can reach.
int ordinal_of(const Memory& memory);

// The imagined card of a what-if query, if the options give one. Throws InvalidRequest.
std::optional<Memory> imagined_memory(const CapacityOptions& options);

// Every card that nvidia-smi would show, in its order.
std::vector<Memory> read_cards();

}  // namespace spikefit
