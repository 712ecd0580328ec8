#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "base/files.h"
#include "capacity/policy.h"
#include "model/engine.h"
#include "spikefit/spikefit.h"

namespace spikefit::jobs {

inline constexpr std::string_view kRefusal =
    "The current GPU free memory cannot start the requested LanguageModel configuration. "
    "The configuration has not been changed.";
inline constexpr std::string_view kRefusalInJapanese =
    "現在の GPU 空きメモリでは、指定された LanguageModel 構成を開始できません。構成は変更されていません。";

enum class Fetch { never, if_unknown };

// What the policy needs to know of a request: its device, its vocabulary and this host's threads.
// Throws InvalidRequest.
CapacityQuery query_for(const Request& request, Fetch fetch);

// After waiting this long for a device's lock, a launch checks without it.
inline constexpr std::chrono::minutes kLockPatience{2};
std::string lock_name(Device device, const Memory& memory);

// Throws DoesNotFit, unless the gate says to wait.
void refuse_or_wait(const Request& given, const Capacity& report, const Gate& gate,
                    std::string_view message = kRefusal);

// Throws DoesNotFit if the query is refused now, unless the gate says to wait. It takes no lock.
void refuse_early(const Request& given, const CapacityQuery& query, const Gate& gate);

struct Admission {
  Capacity capacity;
  Descriptor device_lock;          // For the worker, which closes it once its memory is taken.
  std::optional<std::string> pin;  // The worker's CUDA_VISIBLE_DEVICES.
};

// Checks under the device's lock. Throws DoesNotFit, with the request as it was given.
Admission admit(const Request& given, const CapacityQuery& query, const Gate& gate);

// Core's own validation: an engine, or `out_of_memory` where touching its pages could wake the kernel's OOM killer.
std::unique_ptr<Engine> allocate(const Spec& spec);

}  // namespace spikefit::jobs
