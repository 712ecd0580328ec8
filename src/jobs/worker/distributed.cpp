#include "jobs/worker/distributed.h"

#include "jobs/heartbeat.h"
#include "jobs/worker/progress.h"
#include "jobs/worker/signals.h"

namespace spikefit::jobs {
namespace {

// A scheduler signals every rank, but they do not all hear of it at the same step. The loop has them agree on one.
struct Follower : ProgressSink {
  void on_step(const StepReport&, const Engine&) override { device_lock = Descriptor(); }
  bool should_stop() override { return stop_requested(); }
  bool wants_checkpoint() override { return take_checkpoint_request(); }

  Descriptor device_lock;
};

void answer_summonses(Rank& rank) {
  Follower follower;
  std::unique_ptr<Engine> engine;
  while (true) {
    const auto [call, query] = rank.await_summons();
    if (call == "leave") return;
    try {
      if (call == "check") {
        check(query, rank);
      } else if (call == "admit") {
        follower.device_lock = try_admit(query, {}, rank).device_lock;
      } else if (call == "allocate") {
        handle_job_signals();
        engine = rank.allocate(spec_of(query));
        // A card's free memory is not final until the first step.
        if (query.request.device == Device::cpu) follower.device_lock = Descriptor();
      } else {
        rank.train(*std::exchange(engine, nullptr), {}, follower);
      }
    } catch (const JointFailure&) {  // NOLINT(bugprone-empty-catch): rank 0 has the same error, and records it.
    }
  }
}

}  // namespace

void follow_leader(Rank& rank, const std::function<void(const std::string&)>& show_failure) {
  try {
    answer_summonses(rank);
  } catch (const std::exception& error) {
    show_failure(rank.blame(error).text);
    rank.world().abort(EXIT_FAILURE);
  }
}

Leader::~Leader() {
  if (!in_step_) rank_.world().abort(EXIT_FAILURE);
  rank_.summon("leave", {});
}

void Leader::start(const Request& request, const TrainOptions& options, const OnStart& on_start) {
  run(request, prepare_start(request, options, rank_), options.gate, on_start);
}

void Leader::resume(const std::string& job_id, const Gate& gate, const std::optional<std::string>& gpu,
                    const OnStart& on_start) {
  Launch launch = prepare_restart(job_id, rank_, gpu);
  const Request request = launch.record.job.request;
  run(request, std::move(launch), gate, on_start);
}

void Leader::run(const Request& given, Launch launch, const Gate& gate, const OnStart& on_start) {
  Admission admission = admit(given, launch.query, gate, rank_);
  handle_job_signals();
  const Descriptor job_lock = enlist(launch, admission.capacity);
  const std::string& job_id = launch.record.job.job_id;
  const Heartbeat heartbeat(job_id);
  on_start(launch.record.job);
  run_worker(job_id, std::move(admission.device_lock), stop_requested(), *this);
}

template <typename Call>
auto Leader::together(const char* name, const CapacityQuery& query, Call call) {
  rank_.summon(name, query);
  try {
    return call();
  } catch (const JointFailure&) {
    throw;
  } catch (...) {
    in_step_ = false;
    throw;
  }
}

std::unique_ptr<Engine> Leader::allocate(const Spec& spec) {
  return together("allocate", {.request = spec.request, .vocab_size = spec.vocab_size, .threads = spec.threads},
                  [&] { return rank_.allocate(spec); });
}

TrainingOutcome Leader::train(Engine& engine, const TrainingRun& run, ProgressSink& sink) {
  return together("train", {}, [&] { return rank_.train(engine, run, sink); });
}

}  // namespace spikefit::jobs
