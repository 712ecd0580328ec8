#include "jobs/launch/admission.h"

#include <chrono>
#include <cmath>
#include <mutex>
#include <thread>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/spelling.h"
#include "jobs/home.h"
#include "jobs/locks.h"
#include "jobs/store/models.h"
#include "request/request.h"
#include "text/tokenizers/tokenizer_cache.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

// What a process needs beside its plan: page tables, thread stacks, and the buffers that stream weights.
constexpr double kOverheadShare = 0.01;
constexpr double kOverheadMb = 96;

std::optional<int64_t> vocabulary_of(const Request& request, Fetch fetch) {
  if (request.base_model_id) {
    const ModelConfig base = open_base(*request.base_model_id).folder.config();
    require_same_structure(request, base.request);
    return base.vocab_size;
  }
  const std::optional<int64_t> known = text::known_vocab_size(home_path(), request.tokenizer);
  if (known || fetch == Fetch::never) return known;
  return text::fetch_tokenizer(make_home(), request.tokenizer).vocab_size;
}

Descriptor lock_device(Device device, const Memory& memory) {
  const std::string name = lock_name(device, memory);
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  while (true) {
    Descriptor lock = try_lock_device(name);
    if (lock || std::chrono::steady_clock::now() > deadline) return lock;
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace

CapacityQuery query_for(const Request& request, Fetch fetch) {
  CapacityQuery query{.request = request, .vocab_size = vocabulary_of(request, fetch)};
  if (!request.device) query.request.device = default_device();
  if (query.request.device == Device::cpu) query.threads = usable_threads();
  return query;
}

std::string lock_name(Device device, const Memory& memory) {
  return memory.gpu_uuid.value_or(std::string(to_string(device)));
}

void refuse_or_wait(const Request& given, const Capacity& report, const Gate& gate, std::string_view message) {
  if (!gate.on_refusal || !gate.on_refusal(report)) throw DoesNotFit(std::string(message), given, report);
}

void refuse_early(const Request& given, const CapacityQuery& query, const Gate& gate) {
  const Capacity report = assess(query, read_memory(*query.request.device));
  if (report.refused()) refuse_or_wait(given, report, gate);
}

Admission admit(const Request& given, const CapacityQuery& query, const Gate& gate) {
  const Device device = *query.request.device;
  while (true) {
    Memory memory = read_memory(device);
    Capacity report = assess(query, memory);
    if (!report.refused()) {
      Descriptor lock = lock_device(device, memory);
      // A driver that gave no answer would only make the launch wait for it again.
      if (memory.amounts) memory = read_memory(device);
      report = assess(query, memory);
      if (!report.refused()) return {std::move(report), std::move(lock), memory.pin};
    }
    refuse_or_wait(given, report, gate);
    std::this_thread::sleep_for(1s);
  }
}

std::unique_ptr<Engine> allocate(const Spec& spec) {
  // Two threads of a server must not both count the same free memory.
  static std::mutex one_at_a_time;
  const std::lock_guard guard(one_at_a_time);
  if (spec.request.device == Device::cpu) {
    const double needed = footprint(spec).planned_mb * (1 + kOverheadShare) + kOverheadMb;
    if (const auto free = read_memory(Device::cpu).amounts; free && needed > free->available_mb) {
      fail_uncoded(ErrorKind::out_of_memory, "This needs {} MiB, and the host has {} MiB free.",
                   with_commas(std::llround(needed)), with_commas(std::llround(free->available_mb)));
    }
  }
  return std::make_unique<Engine>(spec);
}

}  // namespace spikefit::jobs
