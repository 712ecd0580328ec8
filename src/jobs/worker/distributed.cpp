#include "jobs/worker/distributed.h"

#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "request/request.h"

namespace spikefit::jobs {
namespace {

std::atomic<bool> stop = false;

// A scheduler signals every rank, and not all at the same step. The loop has them agree on one.
void stop_on_signals() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop = true; });
  std::signal(SIGPIPE, SIG_IGN);
}

struct Follower : ProgressSink {
  void on_step(const StepReport&, const Engine&) override { device_lock = Descriptor(); }
  bool should_stop() override { return stop; }

  Descriptor device_lock;
};

void obey(Rank& rank) {
  Follower follower;
  std::unique_ptr<Engine> engine;
  while (true) {
    const Json order = parse_json(rank.world().announce(""), "Rank 0's order", ErrorKind::internal);
    const std::string call = order.at("call");
    if (call == "leave") return;
    const CapacityQuery query{.request = request_from_json(order.at("request")),
                              .vocab_size = order.at("vocab_size").get<int64_t>(),
                              .threads = order.at("threads"),
                              .ranks = rank.world().ranks()};
    if (call == "check") {
      rank.check(query);
    } else if (call == "admit") {
      rank.admit(query);
    } else if (call == "allocate") {
      stop_on_signals();
      try {
        engine =
            rank.allocate({query.request, *query.vocab_size, Purpose::training, query.threads, rank.world().ranks()});
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): rank 0 has the same error, and records it.
      }
      // A card's free memory is not final until the first step.
      Descriptor lock = rank.take_device_lock();
      if (query.request.device == Device::cuda) follower.device_lock = std::move(lock);
    } else {
      try {
        rank.train(*engine, {}, follower);
      } catch (const JointFailure&) {  // NOLINT(bugprone-empty-catch): rank 0 records it.
      }
      engine.reset();
    }
  }
}

}  // namespace

void follow_leader(Rank& rank, const std::function<void(const std::string&)>& show_failure) {
  try {
    obey(rank);
  } catch (const std::exception& error) {
    show_failure(rank.name() + ": " + failure_of(error).message);
    rank.world().abort(EXIT_FAILURE);
  }
}

Leader::~Leader() {
  if (!in_step_) rank_.world().abort(EXIT_FAILURE);
  order("leave");
}

void Leader::order(const char* call, const CapacityQuery& query) {
  rank_.world().announce(dump_json({{"call", call},
                                    {"request", spikefit::to_json(query.request)},
                                    {"vocab_size", query.vocab_size.value_or(0)},
                                    {"threads", query.threads}}));
}

void Leader::start(const Request& request, const TrainOptions& options, const OnStart& on_start) {
  CapacityQuery query = query_for(request, Fetch::if_unknown);
  query.ranks = rank_.world().ranks();
  if (query.request.device == Device::cpu) query.threads = rank_.threads();
  // Refuses a batch that the ranks cannot share, while the others are not yet involved.
  assess(query, {});
  order("check", query);
  if (const auto [report, refusal] = rank_.check(query); !refusal.empty()) {
    refuse_or_wait(request, report, options.gate, refusal);
  }
  run(request, prepare_job(query, options), options.gate, on_start);
}

void Leader::resume(const std::string& job_id, const Gate& gate, const OnStart& on_start) {
  Launch launch = prepare_resume(job_id);
  launch.query.ranks = rank_.world().ranks();
  assess(launch.query, {});
  const Request request = launch.record.job.request;
  run(request, std::move(launch), gate, on_start);
}

void Leader::run(const Request& given, Launch launch, const Gate& gate, const OnStart& on_start) {
  Rank::Verdict verdict;
  while (true) {
    order("admit", launch.query);
    verdict = rank_.admit(launch.query);
    if (verdict.refusal.empty()) break;
    refuse_or_wait(given, verdict.capacity, gate, verdict.refusal);
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  stop_on_signals();
  const Descriptor job_lock = enlist(launch, verdict.capacity);
  on_start(launch.record.job);
  run_worker(launch.record.job.job_id, rank_.take_device_lock(), stop, *this);
}

std::unique_ptr<Engine> Leader::allocate(const Spec& spec) {
  order("allocate", {.request = spec.request, .vocab_size = spec.vocab_size, .threads = spec.threads});
  return rank_.allocate(spec);
}

TrainingOutcome Leader::train(Engine& engine, const TrainingRun& run, ProgressSink& sink) {
  order("train");
  try {
    return rank_.train(engine, run, sink);
  } catch (const JointFailure&) {
    throw;
  } catch (...) {
    in_step_ = false;
    throw;
  }
}

}  // namespace spikefit::jobs
