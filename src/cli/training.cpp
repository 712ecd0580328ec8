// capacity, train and resume.
#include <fmt/format.h>

#include <future>
#include <nlohmann/json.hpp>

#include "api/options.h"
#include "base/error.h"
#include "capacity/report.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/inputs.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "jobs/store/record.h"
#include "jobs/worker/distributed.h"
#include "jobs/worker/systemd.h"

namespace spikefit::cli {
namespace {

int run_capacity(const Arguments& arguments) {
  CapacityOptions options{.ranks = arguments.whole_number("--ranks", 1, 65536).value_or(1)};
  if (const auto mb = arguments.get("--gpu-free-mb")) options.gpu_free_mb = api::finite_number("gpu_free_mb", *mb);
  if (const auto mb = arguments.get("--gpu-total-mb")) options.gpu_total_mb = api::finite_number("gpu_total_mb", *mb);
  const Request request = request_from(arguments);
  const Capacity report = capacity(request, options);
  if (!report.hypothetical) print(no_gpu_note(request), progress_stream(arguments));
  if (arguments.json()) {
    print_json(to_json(report));
  } else {
    print(explain(report) +
          (report.fits == true && !report.hypothetical ? "\nThis is a check, not a reservation.\n" : ""));
  }
  return report.refused() ? kDoesNotFit : kDone;
}

Gate gate_from(const Arguments& arguments) {
  Gate gate{.on_wait = print_waits()};
  if (!arguments.has("--detach")) gate.on_admission = cancel_on_signals;
  if (!arguments.has("--wait")) return gate;
  gate.on_refusal = [told = false](const Capacity& report) mutable {
    const bool ever = *report.required_mb <= *report.total_mb;
    if (!std::exchange(told, true)) {
      print(verdict(report) +
                (ever ? "Waiting until it does.\n" : "Waiting, though it needs more than the device has.\n"),
            stderr);
    }
    return true;
  };
  return gate;
}

int launched(const Arguments& arguments, const Job& job) {
  print(verdict(job.capacity), progress_stream(arguments));
  if (const auto note = jobs::logout_warning()) warn(note->text);
  if (!arguments.has("--detach") || job.ended()) {
    print(fmt::format("Started {}. Ctrl-C saves a checkpoint and stops it.\n", job.job_id), progress_stream(arguments));
    return follow(arguments, job.job_id);
  }
  return answer(arguments, jobs::to_json(job), [&](const Json&) { return job.job_id + '\n'; });
}

// Rank 0 is its job's worker, so another thread shows the progress. The other ranks say nothing unless they fail.
int run_on_ranks(const Arguments& arguments,
                 const std::function<void(jobs::Leader&, const jobs::Leader::OnStart&)>& lead) {
  if (arguments.has("--detach")) {
    fail_field("detach", "distributed_cannot_detach",
               "A distributed run stays with its launcher, so it cannot --detach.");
  }
  jobs::Rank rank;
  if (rank.world().rank() != 0) {
    jobs::follow_leader(rank, warn);
    return kDone;
  }
  jobs::Leader leader(rank);
  try {
    std::future<int> shown;
    lead(leader, [&](const Job& job) {
      print(verdict(job.capacity) +
                fmt::format("Started {0} on {1} ranks. `spikefit jobs cancel {0}` saves a checkpoint and stops it.\n",
                            job.job_id, rank.world().ranks()),
            progress_stream(arguments));
      shown = std::async(std::launch::async, follow, std::cref(arguments), job.job_id);
    });
    return shown.get();
  } catch (const std::exception& error) {
    if (!leader.in_step()) warn(error.what());  // The leader is about to end this process.
    throw;
  }
}

int run_train(const Arguments& arguments) {
  if (arguments.has("--distributed")) {
    return run_on_ranks(arguments, [&](jobs::Leader& leader, const jobs::Leader::OnStart& on_start) {
      leader.start(request_from(arguments), train_options_from(arguments, gate_from(arguments)), on_start);
    });
  }
  if (launched_ranks() > 1) warn("Without --distributed, each of the launcher's processes trains a job of its own.");
  const Request request = request_from(arguments);
  const Job job = start(request, train_options_from(arguments, gate_from(arguments)));
  print(no_gpu_note(request), progress_stream(arguments));
  return launched(arguments, job);
}

int run_resume(const Arguments& arguments) {
  if (arguments.has("--distributed")) {
    return run_on_ranks(arguments, [&](jobs::Leader& leader, const jobs::Leader::OnStart& on_start) {
      leader.resume(arguments.operands[0], gate_from(arguments), arguments.get("--gpu"), on_start);
    });
  }
  if (launched_ranks() > 1) warn("Without --distributed, each of the launcher's processes resumes a job alone.");
  return launched(arguments, resume(arguments.operands[0], gate_from(arguments), arguments.get("--gpu")));
}

}  // namespace

std::vector<Command> training_commands() {
  const std::vector<Flag> launch = {
      {"--wait", "", "Wait in the device's line until it fits, behind those who came earlier"},
      {"--detach", "", "Print the job's id and return"},
      {"--distributed", "", "Share each batch among the ranks that mpirun or srun started"}};
  const std::vector<Flag> card = {{"--gpu", "CARD", "Go on with this gpu, in place of the job's own"}};
  const std::vector<Flag> out = {{"--out", "DIR", "Also write the model folder here; it must be missing or empty"}};
  const std::vector<Flag> what_if = {{"--gpu-free-mb", "N", "Plan for an imagined card with this many MiB free"},
                                     {"--gpu-total-mb", "N", "And this many in all"},
                                     {"--ranks", "N", "Report on one of this many processes that share the batch"}};
  return {
      {"capacity", "", "Say whether a request fits, and if not, what would", 0, 0, what_if + request_flags(),
       run_capacity},
      {"train", "[FILE or DIR...]", "Check, then train. With no file, on the built-in sample", 0, kAnyNumber,
       out + launch + text_flags() + std::vector{validation_flag()} + request_flags(), run_train},
      {"resume", "JOB_ID", "Check again, then go on from a job's last checkpoint", 1, 1, launch + card, run_resume},
  };
}

}  // namespace spikefit::cli
