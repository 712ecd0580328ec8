#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spikefit/capacity.h"

// Every function here is safe on any thread. Whatever the driver does, read_memory() and read_cards() return within
// seconds. The calls for a launch wait longer.
namespace spikefit {

inline constexpr double kBytesPerMb = 1 << 20;
// The request's `gpu` that takes the visible card with the most free memory.
inline constexpr std::string_view kAnyGpu = "any";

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
  std::vector<Memory> others;  // The other visible cards, in order, without their holders.
};

// Whether this host has an NVIDIA driver, working or not.
bool has_gpu_driver();

// DEVICE, else `cuda` on a host with a driver, else `cpu`. Any other DEVICE fails as `invalid_request`.
Device default_device();

// Reads the memory afresh. On `cuda` this is the card that a request's `gpu` chooses, and it throws InvalidRequest if
// that card is not visible. Without `gpu` it is the visible card with the number `local_rank`, which wraps around where
// there are too few.
Memory read_memory(Device device, int64_t local_rank = 0, const std::optional<std::string>& gpu = {});

// The same, but it gives a slow driver 30 seconds more, because a launch without an answer would go unchecked.
Memory read_memory_for_launch(Device device, int64_t local_rank = 0, const std::optional<std::string>& gpu = {});

// The devices that a request with its `device` set may run on. That is one, except that `gpu: any` gives every visible
// card, the one with the most free memory first. Throws InvalidRequest as read_memory() does.
std::vector<Memory> candidate_devices(const Request& request);

// A card that was chosen earlier, perhaps by another process, whether or not this one sees it.
Memory read_card_by_uuid(const std::string& uuid);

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
