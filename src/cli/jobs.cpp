// The `jobs` commands.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "api/queue/queue_json.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/inputs.h"
#include "cli/terminal.h"
#include "jobs/home.h"
#include "request/request.h"

namespace spikefit::cli {
namespace {

// The request without the fields that have a column of their own, or that merely follow from another field.
Json telling_fields(Json request) {
  const Json steps = std::exchange(request["steps"], {});
  if (request["micro_batch_size"] == request["batch_size"]) request["micro_batch_size"] = nullptr;
  if (steps.is_number() && request["warmup_steps"] == default_warmup_steps(steps)) request["warmup_steps"] = nullptr;
  request.erase("name");
  request.erase("gpu");
  return request;
}

// For each job, its values of the fields in which the jobs differ.
std::vector<std::string> differences(const Json& jobs) {
  std::vector<Json> requests;
  for (const Json& job : jobs) requests.push_back(telling_fields(job["request"]));
  std::vector<std::string> lines(requests.size());
  for (const auto& [name, first] : requests.front().items()) {
    if (std::ranges::all_of(requests, [&](const Json& request) { return request[name] == first; })) continue;
    for (size_t job = 0; job < requests.size(); ++job) {
      if (!requests[job][name].is_null()) lines[job] += fmt::format("{}={} ", name, cell(requests[job][name]));
    }
  }
  return lines;
}

std::string loss(const Json& value) { return value.is_null() ? "-" : fmt::format("{:.4f}", value.get<double>()); }

std::string card_of(const Json& job) {
  const Json& report = job["capacity"];
  if (job["damaged"]) return "-";
  return report["gpu_index"].is_null() ? cell(report["device"]) : "GPU " + cell(report["gpu_index"]);
}

std::string job_table(const Json& page) {
  const Json& jobs = page["jobs"];
  if (jobs.empty()) return "There are no jobs.\n";
  const std::vector<std::string> differing = differences(jobs);
  std::vector<Row> rows = {
      {"JOB", "NAME", "STATE", "STEP", "LOSS", "VALIDATION", "CREATED", "ON", "OWNER", "DIFFERS IN"}};
  for (size_t index = 0; const Json& job : jobs) {
    const std::string cause = job["error"].is_null() ? "" : fmt::format(" ({})", cell(job["error"]["kind"]));
    rows.push_back({job["job_id"], cell(job["request"]["name"]),
                    job["damaged"] ? "damaged" : cell(job["state"]) + cause,
                    cell(job["step"]) + '/' + cell(job["steps"]), loss(job["train_loss"]), loss(job["validation_loss"]),
                    job["created_at"], card_of(job), cell(job["owner"]), differing[index++]});
  }
  return table(std::move(rows)) + more_pages(page, jobs.size());
}

std::string job_listing(const Json& shown) {
  Json job = shown;
  const Json request = job["request"];
  job["planned_mb"] = shown["capacity"]["planned_mb"];
  for (const char* key : {"gpu_index", "gpu_name", "gpu_uuid"}) {
    if (!shown["capacity"][key].is_null()) job[key] = shown["capacity"][key];
  }
  job.erase("capacity");
  job.erase("request");
  if (const fs::path folder = jobs::checkpoints_folder(job["job_id"]); fs::exists(folder))
    job["checkpoints"] = folder.string();
  job["request"] = request;
  return listing(job);
}

int run_list(const Arguments& arguments) {
  JobFilter filter{.name = arguments.get("--name"), .sweep = arguments.get("--sweep")};
  if (const auto state = arguments.get("--state")) filter.state = api::job_state_named(*state);
  const Json page = api::jobs(page_from(arguments), filter);
  const bool none_match = page["total"] == 0 && (filter.name || filter.state || filter.sweep);
  return answer(arguments, page, [&](const Json&) { return none_match ? "No job matches.\n" : job_table(page); });
}

int run_show(const Arguments& arguments) { return answer(arguments, api::job(arguments.operands[0]), job_listing); }
int run_watch(const Arguments& arguments) { return follow(arguments, arguments.operands[0]); }
int run_delete(const Arguments& arguments) { return delete_each(arguments, api::delete_job); }

int run_cancel(const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  const bool force = arguments.has("--force");
  const std::string job_id = cancel(arguments.operands[0], force).job_id;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(force ? 0 : 60);
  return answer(arguments, api::wait_for_job(job_id, [&] { return Clock::now() < deadline; }), [&](const Json& job) {
    if (job["ended_at"].is_null() && force) {
      return fmt::format("{} is told to stop, but its worker on {} has not ended yet.\n", job_id,
                         inert(cell(job["host"])));
    }
    if (job["ended_at"].is_null()) {
      return fmt::format("{} has not stopped yet, but will after this step. --force stops it now.\n", job_id);
    }
    return fmt::format("{} is {} at step {}.\n", job_id, cell(job["state"]), cell(job["step"]));
  });
}

int run_metrics(const Arguments& arguments) {
  const api::MetricsQuery query{arguments.whole_number("--after-step", 0, 1'000'000'000'000).value_or(0),
                                arguments.whole_number("--max-points", 2, 10'000)};
  if (arguments.json()) {
    print_json(api::metrics(arguments.operands[0], query));
  } else {
    api::metrics_csv(arguments.operands[0], query, [](std::string_view text) { print(text); });
  }
  return kDone;
}

}  // namespace

std::vector<Command> job_commands() {
  const Flag force = {"--force", "", "Stop in mid-step with no checkpoint; or give up a job whose host is gone"};
  const std::vector<Flag> steps = {{"--after-step", "N", "Only the steps after this one"},
                                   {"--max-points", "N", "Average runs of steps into at most this many rows"}};
  const std::vector<Flag> filters = {{"--name", "TEXT", "Only the jobs with exactly this name"},
                                     {"--state", "STATE", "Only the jobs in this state, such as running or failed"},
                                     {"--sweep", "SWEEP", "Only the jobs of this sweep"}};
  return {
      {"jobs list", "", "List jobs, with the fields in which they differ", 0, 0, filters + page_flags(), run_list},
      {"jobs show", "JOB_ID", "Show a job and its exact request", 1, 1, {}, run_show},
      {"jobs watch", "JOB_ID", "Show a job's progress until it ends. Ctrl-C leaves it running", 1, 1, {}, run_watch},
      {"jobs metrics", "JOB_ID", "Print each step's loss, speed and firing rates as CSV", 1, 1, steps, run_metrics},
      {"jobs cancel", "JOB_ID", "Save a checkpoint and stop", 1, 1, {force}, run_cancel},
      {"jobs delete",
       "JOB_ID...",
       "Delete ended jobs and their checkpoints. Models stay",
       1,
       kAnyNumber,
       {},
       run_delete},
  };
}

}  // namespace spikefit::cli
