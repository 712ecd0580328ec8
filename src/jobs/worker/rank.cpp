#include "jobs/worker/rank.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "base/cgroup.h"
#include "capacity/report.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

Memory pin_card() {
  if (!has_gpu_driver()) return {};
  Memory card = read_memory(Device::cuda, launched_local_rank());
  if (card.pin) ::setenv("CUDA_VISIBLE_DEVICES", card.pin->c_str(), 1);
  return card;
}

std::string own_cores() {
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  return {reinterpret_cast<const char*>(&cores), sizeof cores};
}

// The first text that is not empty.
std::optional<Json> first_word(const std::vector<std::string>& texts) {
  const auto found = std::ranges::find_if_not(texts, &std::string::empty);
  return found != texts.end() ? std::optional(parse_json(*found, "A rank's answer", ErrorKind::internal))
                              : std::nullopt;
}

}  // namespace

Rank::Rank() : card_(pin_card()) {
  const int64_t neighbours = share(own_cores()).sharers;
  threads_ = usable_threads();
  if (std::getenv("OMP_NUM_THREADS") == nullptr) threads_ = std::max(1, threads_ / static_cast<int>(neighbours));
  for (const std::string& other : world_.gather(std::to_string(threads_)))
    threads_ = std::min(threads_, std::stoi(other));
}

std::string Rank::name() const { return fmt::format("Rank {} on {}", world_.rank(), host_name()); }

Rank::Sharing Rank::share(const std::string& resource) {
  const std::string own = fmt::format("{}/{}", world_.host(), resource);
  std::map<std::string, int64_t> users;
  Sharing sharing;
  int rank = 0;
  for (const std::string& used : world_.gather(own)) {
    if (rank++ == world_.rank()) sharing.turn = users[own];
    sharing.most = std::max(sharing.most, ++users[used]);
  }
  sharing.sharers = users[own];
  return sharing;
}

Rank::Sharing Rank::share(Device device) { return share(lock_name(device, device == Device::cuda ? card_ : Memory())); }

Memory Rank::memory(Device device) const {
  if (device == Device::cpu) return read_memory(device);
  if (card_.gpu_uuid) return read_card(*card_.gpu_uuid);
  return card_.reason.empty() ? read_memory(device) : card_;
}

bool Rank::all(bool holds) {
  double against = holds ? 0 : 1;
  world_.sum({&against, 1});
  return against == 0;
}

Rank::Verdict Rank::check(const CapacityQuery& query) {
  const Device device = *query.request.device;
  CapacityQuery own = query;
  own.sharers = share(device).sharers;
  const Capacity report = assess(own, memory(device));
  std::string objection;
  if (report.refused()) {
    const std::string card = report.gpu_index ? fmt::format("GPU {}", *report.gpu_index) : "its device";
    const std::string shared = own.sharers > 1 ? fmt::format(", which {} ranks share", own.sharers) : "";
    objection =
        dump_json({{"refusal", fmt::format("{} does not fit {}{}, so no rank has started.", name(), card, shared)},
                   {"capacity", spikefit::to_json(report)}});
  }
  const std::optional<Json> first = first_word(world_.gather(objection));
  if (!first) return {report};
  return {capacity_from_json(first->at("capacity")), first->at("refusal")};
}

// All the locks or none, so that two launches that want the same devices cannot each hold some and wait for the rest.
void Rank::lock_devices(Device device) {
  const bool locks = share(device).turn == 0;
  const std::string lock = lock_name(device, memory(device));
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  std::minstd_rand jitter(std::random_device{}());
  while (true) {
    if (locks) device_lock_ = try_lock_device(lock);
    if (all(!locks || device_lock_ || std::chrono::steady_clock::now() > deadline)) return;
    device_lock_ = Descriptor();
    std::this_thread::sleep_for(std::chrono::milliseconds(1 + jitter() % 20));
  }
}

Rank::Verdict Rank::admit(const CapacityQuery& query) {
  if (Verdict early = check(query); !early.refusal.empty()) return early;
  lock_devices(*query.request.device);
  Verdict verdict = check(query);
  if (!verdict.refusal.empty()) device_lock_ = Descriptor();
  return verdict;
}

std::unique_ptr<Engine> Rank::allocate(const Spec& spec) {
  const Sharing sharing = share(*spec.request.device);
  std::unique_ptr<Engine> engine;
  // Those that share a device take turns, so that no two count the same free memory.
  for (int64_t turn = 0; turn < sharing.most; ++turn) {
    std::string fault;
    try {
      if (turn == sharing.turn) engine = jobs::allocate(spec);
    } catch (const std::exception& error) {
      const Job::Failure failure = failure_of(error);
      fault = dump_json({{"kind", failure.kind}, {"message", name() + ": " + failure.message}});
    }
    if (const std::optional<Json> first = first_word(world_.gather(fault))) {
      throw Error(first->at("kind").get<ErrorKind>(), first->at("message").get<std::string>());
    }
  }
  return engine;
}

TrainingOutcome Rank::train(Engine& engine, const TrainingRun& run, ProgressSink& sink) {
  if (engine.spec().request.device == Device::cuda) world_.use_gpus(share(Device::cuda).most > 1);
  return run_training(engine, run, sink, &world_);
}

}  // namespace spikefit::jobs
