#pragma once

#include <functional>

#include "jobs/launch/launch.h"
#include "jobs/worker/rank.h"
#include "jobs/worker/worker.h"

// A launch under mpirun or srun. Rank 0 leads: it alone has the home, the text and the job, and is the job's worker.
// The others wait until it summons them to a call, which all ranks then make together.
namespace spikefit::jobs {

// What every rank but 0 does, until the leader dismisses it. A failure of its own is shown, and then ends all ranks.
void follow_leader(Rank& rank, const std::function<void(const std::string& message)>& show_failure);

class Leader final : private Trainer {
 public:
  // Called once the job exists, on the thread that then trains it.
  using OnStart = std::function<void(const Job&)>;

  explicit Leader(Rank& rank) : rank_(rank) {}
  Leader(const Leader&) = delete;
  // Dismisses the others, or ends every rank if a failure has left them out of step.
  ~Leader() override;

  // As start_job() and resume_job(), but these return when the job has ended.
  void start(const Request& request, const TrainOptions& options, const OnStart& on_start);
  void resume(const std::string& job_id, const Gate& gate, const std::optional<std::string>& gpu,
              const OnStart& on_start);
  bool in_step() const { return in_step_; }

 private:
  void run(const Request& given, Launch launch, const Gate& gate, const OnStart& on_start);
  std::unique_ptr<Engine> allocate(const Spec& spec) override;
  TrainingOutcome train(Engine& engine, const TrainingRun& run, ProgressSink& sink) override;

  // Runs a call of all ranks, and notes whether a failure has left them out of step.
  template <typename Call>
  auto together(const char* name, const CapacityQuery& query, Call call);

  Rank& rank_;
  bool in_step_ = true;
};

}  // namespace spikefit::jobs
