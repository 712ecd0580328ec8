#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/files.h"
#include "jobs/launch/peers.h"
#include "model/engine.h"
#include "spikefit/spikefit.h"

// Whatever allocates a plan is admitted here first: a job, the ranks of a distributed job, a generation or an
// evaluation. Admission checks the policy while it holds the device's lock, so that no two count the same memory.
namespace spikefit::jobs {

inline constexpr std::string_view kRefusalInJapanese =
    "現在の GPU 空きメモリでは、指定された LanguageModel 構成を開始できません。構成は変更されていません。";

enum class Fetch { never, if_unknown };

// What the policy needs to know of a request: its device, its vocabulary and this host's threads.
// Throws InvalidRequest.
CapacityQuery query_for(const Request& request, Fetch fetch);

// "cpu", or the card's UUID.
std::string lock_name(Device device, const Memory& memory);

struct Admission {
  Capacity capacity;         // If refused, the report of the first peer that does not fit.
  Memory memory;             // This peer's device.
  Descriptor device_lock{};  // Its holder closes it once the memory has been taken.
  std::optional<Message> refusal;
  bool given_up = false;  // The gate said to stop waiting for the lock.
};

// One attempt, which all peers make together. check() takes no lock. try_admit() keeps the locks if all peers fit.
Admission check(const CapacityQuery& query, Peers& peers);
Admission try_admit(const CapacityQuery& query, const Gate& gate, Peers& peers);

// Only rank 0 calls these two, and they summon the other peers. They throw DoesNotFit, with the request as it was
// given, unless the gate says to wait. refuse_early() then returns, and admit() tries again each second.
// With a gate that can say so, admit() also waits for its turn in the device's line (jobs/queue/line.h).
void refuse_early(const Request& given, const CapacityQuery& query, const Gate& gate, Peers& peers);
Admission admit(const Request& given, const CapacityQuery& query, const Gate& gate, Peers& peers);

// Makes the engine of an admitted plan. It fails as `out_of_memory` where touching the pages could wake the kernel's
// OOM killer, which matters where the policy left the plan unchecked.
std::unique_ptr<Engine> allocate(const Spec& spec);

}  // namespace spikefit::jobs
