#include "jobs/worker/rank.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/process.h"
#include "base/wire.h"
#include "jobs/store/store.h"
#include "request/request.h"

namespace spikefit::jobs {
namespace {

// A rank normally sees all cards and picks its own by ordinal, because NCCL reaches its peers' cards directly.
// The exception is a MIG slice that the driver shows only to a process that is pinned to it.
Memory prepare_card() {
  if (!has_gpu_driver()) return {};
  // By default NCCL allocates its buffers during the first sum, when the device's lock may be free again.
  ::setenv("NCCL_RUNTIME_CONNECT", "0", 0);
  Memory card = read_memory(Device::cuda, launched_local_rank());
  if (card.gpu_uuid && !card.gpu_ordinal) pin_process(*card.gpu_uuid);
  return card;
}

std::string own_cores() {
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  return {reinterpret_cast<const char*>(&cores), sizeof cores};
}

}  // namespace

Rank::Rank() : device_(prepare_card()) {
  const int64_t neighbours = share(own_cores()).sharers;
  threads_ = usable_threads();
  if (std::getenv("OMP_NUM_THREADS") == nullptr) threads_ = std::max(1, threads_ / static_cast<int>(neighbours));
  for (const std::string& other : world_.gather(std::to_string(threads_))) {
    threads_ = std::min(threads_, std::stoi(other));
  }
}

void Rank::summon(const char* call, const CapacityQuery& query) {
  world_.announce(dump_json({{"call", call},
                             {"request", spikefit::to_json(query.request)},
                             {"vocab_size", query.vocab_size.value_or(0)},
                             {"threads", query.threads}}));
}

Rank::Summons Rank::await_summons() {
  const Json summons = parse_json(world_.announce(""), "Rank 0's summons", ErrorKind::internal);
  return {summons.at("call"),
          {.request = request_from_json(summons.at("request")),
           .vocab_size = summons.at("vocab_size").get<int64_t>(),
           .threads = summons.at("threads"),
           .ranks = ranks()}};
}

Memory Rank::memory(const CapacityQuery& query) {
  const std::optional<std::string> gpu = ranks() == 1 ? query.request.gpu : std::nullopt;
  return device_ = read_memory_for_launch(*query.request.device, launched_local_rank(), gpu);
}

Message Rank::blame(const std::exception& error) const {
  const Job::Failure failure = failure_of(error);
  return message("rank_failed", "Rank {rank} on {host}: {cause}", rank(), host_name(),
                 Message{failure.code, failure.message, failure.arguments});
}

std::unique_ptr<Engine> Rank::allocate(Spec spec) {
  const Device device = *spec.request.device;
  const Sharing sharing = share(lock_name(device, device_));
  std::unique_ptr<Engine> engine;
  // Ranks that share a device take turns, so that no two count the same free memory.
  for (int64_t turn = 0; turn < sharing.most; ++turn) {
    std::optional<Json> fault;
    try {
      if (turn == sharing.turn) {
        const PreferredOomVictim newcomer;
        spec.gpu_ordinal = ordinal_of(device_);
        engine = jobs::allocate(spec);
      }
    } catch (const std::exception& error) {
      fault = {{"kind", wire::write(failure_of(error).kind)}, {"message", wire::write(blame(error))}};
    }
    if (const std::optional<Json> first = first_of(fault)) {
      throw JointFailure(wire::read<ErrorKind>(first->at("kind")), wire::read<Message>(first->at("message")));
    }
  }
  if (device == Device::cuda) world_.use_gpus(sharing.most > 1);
  return engine;
}

TrainingOutcome Rank::train(Engine& engine, const TrainingRun& run, ProgressSink& sink) {
  return run_training(engine, run, sink, &world_);
}

}  // namespace spikefit::jobs
