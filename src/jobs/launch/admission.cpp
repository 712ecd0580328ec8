#include "jobs/launch/admission.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/spelling.h"
#include "capacity/device_lock.h"
#include "capacity/report.h"
#include "jobs/home.h"
#include "jobs/launch/forecast.h"
#include "jobs/queue/line.h"
#include "jobs/store/models.h"
#include "jobs/store/store.h"
#include "request/request.h"
#include "text/tokenizers/tokenizer_cache.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

// What a process needs beside its plan: page tables, thread stacks, and the buffers that stream weights.
constexpr double kOverheadShare = 0.01;
constexpr double kOverheadMb = 96;
// A wait for the lock that is shorter than this is not worth a word.
constexpr auto kQuietWait = 1s;
// After following the card with the most free memory this many times, a launch keeps the card that it has locked.
constexpr int kMostCardChanges = 64;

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

Message refusal_of(const Peers& peers, const Capacity& report, int64_t sharers) {
  if (peers.ranks() == 1) {
    return message("does_not_fit",
                   "The current GPU free memory cannot start the requested LanguageModel configuration. "
                   "The configuration has not been changed.");
  }
  const std::string device =
      report.gpu_index ? "GPU " + std::to_string(*report.gpu_index) : std::string(to_string(report.device));
  if (sharers == 1) {
    return message("rank_does_not_fit", "Rank {rank} on {host} does not fit {device}, so no rank has started.",
                   peers.rank(), host_name(), device);
  }
  return message("ranks_do_not_fit",
                 "Rank {rank} on {host} does not fit {device}, which {sharers} ranks share, so no rank has started.",
                 peers.rank(), host_name(), device, sharers);
}

// Each peer checks its own device, for all the peers that share it.
Admission judge(CapacityQuery query, Memory memory, Peers& peers) {
  query.sharers = peers.share(lock_name(*query.request.device, memory)).sharers;
  Admission result{.capacity = assess(query, memory), .memory = std::move(memory)};
  if (peers.rank() == 0) result.capacity.estimated_seconds = forecast_seconds(query, result.memory);
  std::optional<Json> objection;
  if (result.capacity.refused()) {
    objection = {{"refusal", wire::write(refusal_of(peers, result.capacity, query.sharers))},
                 {"capacity", wire::write(result.capacity)}};
  }
  if (const std::optional<Json> first = peers.first_of(objection)) {
    result.refusal = wire::read<Message>(first->at("refusal"));
    result.capacity = wire::read<Capacity>(first->at("capacity"));
  }
  return result;
}

// The first peer on each device takes its lock. They take all the locks or none, so that two launches cannot each hold
// some and wait for the rest. The result is not set if the gate gave up.
std::optional<Descriptor> lock_devices(const std::string& device, const Gate& gate, Peers& peers) {
  const std::string ticket = peers.gather(new_ticket()).front();
  std::optional<LockWaiter> waiter;
  if (peers.share(device).turn == 0) waiter.emplace(device, ticket, LockWaiter::Patience());
  const auto began = std::chrono::steady_clock::now();
  for (auto pause = 2ms;; pause = std::min(pause + 1ms, 20ms)) {
    Descriptor lock = waiter ? waiter->try_lock() : Descriptor();
    std::optional<Json> obstacle;
    if (waiter && !lock) obstacle = wire::write(waiter->obstacle());
    obstacle = peers.first_of(obstacle);
    if (!obstacle) return lock;
    lock = Descriptor();

    const bool is_long = std::chrono::steady_clock::now() - began > kQuietWait;
    const bool gives_up = is_long && gate.on_wait && !gate.on_wait(wire::read<Message>(*obstacle));
    if (!peers.gather(gives_up ? "stop" : "").front().empty()) return {};
    std::this_thread::sleep_for(pause);
  }
}

void refuse_unless_waiting(const Request& given, const Admission& refused, const Gate& gate) {
  if (gate.on_refusal && gate.on_refusal(refused.capacity)) return;
  throw DoesNotFit(*refused.refusal, given, refused.capacity);
}

[[noreturn]] void give_up() {
  fail(ErrorKind::unavailable, "wait_given_up", "The wait for the device was given up, so nothing was started.");
}

// A launch that is willing to wait. It stands in the line of rank 0's device, with the queues.
class LineWaiter {
 public:
  // Returns once the launch fits and nobody is ahead of it. It keeps its place, in case it is then refused after all.
  void await_turn(const Request& given, const CapacityQuery& query, const Gate& gate, Peers& peers) {
    while (true) {
      peers.summon("check", query);
      const Admission seen = check(query, peers);
      place_.device = lock_name(*query.request.device, seen.memory);
      // One that could never fit would hold the others up for ever.
      const bool is_hopeless = seen.refusal && seen.capacity.required_mb > seen.capacity.total_mb;
      held_.hold(is_hopeless ? std::vector<Place>() : std::vector{place_});
      if (seen.refusal) {
        refuse_unless_waiting(given, seen, gate);
        std::this_thread::sleep_for(1s);
        continue;
      }
      const std::optional<Message> ahead = waiter_ahead(read_places(), place_);
      if (!ahead) return;
      if (gate.on_wait && !gate.on_wait(*ahead)) give_up();
      std::this_thread::sleep_for(200ms);
    }
  }

 private:
  Place place_{.ticket = ticket_now(), .holder = random_hex(6)};
  HeldPlaces held_;
};

}  // namespace

CapacityQuery query_for(const Request& request, Fetch fetch) {
  CapacityQuery query{.request = request, .vocab_size = vocabulary_of(request, fetch)};
  if (!request.device) query.request.device = request.gpu ? Device::cuda : default_device();
  if (query.request.device == Device::cpu) query.threads = usable_threads();
  return query;
}

std::string lock_name(Device device, const Memory& memory) {
  return memory.gpu_uuid.value_or(std::string(to_string(device)));
}

Admission check(const CapacityQuery& query, Peers& peers) { return judge(query, peers.memory(query), peers); }

Admission try_admit(const CapacityQuery& query, const Gate& gate, Peers& peers) {
  const Device device = *query.request.device;
  // A refusal does not wait for the lock.
  Admission result = check(query, peers);
  for (int changes = 0; !result.refusal; ++changes) {
    const std::string locked = lock_name(device, result.memory);
    std::optional<Descriptor> lock = lock_devices(locked, gate, peers);
    if (!lock) return {.given_up = true};
    CapacityQuery asked = query;
    if (changes == kMostCardChanges) asked.card = result.memory.gpu_uuid;
    // A driver that gave no answer would only make the launch wait for it again.
    result = judge(query, result.memory.timed_out ? result.memory : peers.memory(asked), peers);
    // With `gpu: any`, the launch that held the lock may have left another card with the most free memory.
    const bool has_moved = peers.ranks() == 1 && query.request.gpu && lock_name(device, result.memory) != locked;
    if (result.refusal || (has_moved && changes < kMostCardChanges)) continue;
    result.device_lock = std::move(*lock);
    break;
  }
  return result;
}

void refuse_early(const Request& given, const CapacityQuery& query, const Gate& gate, Peers& peers) {
  peers.summon("check", query);
  if (const Admission result = check(query, peers); result.refusal) refuse_unless_waiting(given, result, gate);
}

Admission admit(const Request& given, const CapacityQuery& query, const Gate& gate, Peers& peers) {
  std::optional<LineWaiter> waiter;
  if (gate.on_refusal) waiter.emplace();
  while (true) {
    if (waiter) waiter->await_turn(given, query, gate, peers);
    peers.summon("admit", query);
    Admission result = try_admit(query, gate, peers);
    if (result.given_up) give_up();
    if (!result.refusal) return result;
    refuse_unless_waiting(given, result, gate);
    std::this_thread::sleep_for(1s);
  }
}

std::unique_ptr<Engine> allocate(const Spec& spec) {
  if (spec.request.device == Device::cpu) {
    const double needed = footprint(spec).planned_mb * (1 + kOverheadShare) + kOverheadMb;
    if (const auto free = read_memory(Device::cpu).amounts; free && needed > free->available_mb) {
      fail(ErrorKind::out_of_memory, "host_memory_short", "This needs {needed} MiB, and the host has {free} MiB free.",
           with_commas(std::llround(needed)), with_commas(std::llround(free->available_mb)));
    }
  }
  // The card has been chosen by now. Leaving it out of checkpoints and models lets them move to any other.
  Spec portable = spec;
  portable.request.gpu.reset();
  return std::make_unique<Engine>(portable);
}

}  // namespace spikefit::jobs
