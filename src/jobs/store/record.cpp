#include "jobs/store/record.h"

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "capacity/report.h"
#include "request/request.h"

namespace spikefit {

std::string_view to_string(JobState state) {
  constexpr std::array names = {"starting", "running", "completed", "failed", "cancelled", "interrupted"};
  return names.at(static_cast<size_t>(state));
}

namespace jobs {
namespace {

// Each of these lists its fields once, for both reading and writing.
void job_fields(auto& job, auto visit) {
  visit("job_id", job.job_id);
  visit("state", job.state);
  visit("request", job.request);
  visit("capacity", job.capacity);
  visit("step", job.step);
  visit("steps", job.steps);
  visit("train_loss", job.train_loss);
  visit("validation_loss", job.validation_loss);
  visit("tokens_per_second", job.tokens_per_second);
  visit("peak_memory_mb", job.peak_memory_mb);
  visit("model_id", job.model_id);
  visit("error", job.error);
  visit("phase", job.phase);
  visit("seconds_left", job.seconds_left);
  visit("checkpoint_step", job.checkpoint_step);
  visit("unknown_token_share", job.unknown_token_share);
  visit("cancel_requested", job.cancel_requested);
  visit("out", job.out);
  visit("host", job.host);
  visit("worker_pid", job.worker_pid);
  visit("created_at", job.created_at);
  visit("ended_at", job.ended_at);
}

void record_fields(auto& record, auto visit) {
  job_fields(record.job, visit);
  visit("dataset_id", record.dataset_id);
  visit("tokenizer_digest", record.tokenizer_digest);
  visit("base_model", record.base_model);
  visit("vocab_size", record.vocab_size);
  visit("threads", record.threads);
  visit("ranks", record.ranks);
  visit("stop_now", record.stop_now);
}

template <typename Enum>
Enum named(const Json& name, Enum last) {
  for (int value = 0; value < static_cast<int>(last); ++value) {
    if (to_string(static_cast<Enum>(value)) == name.get_ref<const std::string&>()) return static_cast<Enum>(value);
  }
  return last;
}

Json written(const auto& value) { return value; }
Json written(JobState state) { return to_string(state); }
Json written(const Request& request) { return spikefit::to_json(request); }
Json written(const Capacity& capacity) { return spikefit::to_json(capacity); }
Json written(const Job::Failure& error) { return {{"kind", to_string(error.kind)}, {"message", error.message}}; }
template <typename T>
Json written(const std::optional<T>& value) {
  return value ? written(*value) : Json();
}

void read(const Json& json, auto& value) { json.get_to(value); }
void read(const Json& json, JobState& state) { state = named(json, JobState::interrupted); }
void read(const Json& json, Request& request) { request = request_from_json(json); }
void read(const Json& json, Capacity& capacity) { capacity = capacity_from_json(json); }
void read(const Json& json, Job::Failure& error) {
  error = {named(json.at("kind"), ErrorKind::internal), json.at("message")};
}
template <typename T>
void read(const Json& json, std::optional<T>& value) {
  if (!json.is_null()) read(json, value.emplace());
}

}  // namespace

Json to_json(const Job& job) {
  Json json = Json::object();
  job_fields(job, [&](const char* name, const auto& value) { json[name] = written(value); });
  json["created_at"] = iso_time(job.created_at);
  if (job.ended_at) json["ended_at"] = iso_time(*job.ended_at);
  json["resumable"] = job.resumable();
  return json;
}

std::string serialize(const Record& record) {
  Json json = Json::object();
  record_fields(record, [&](const char* name, const auto& value) { json[name] = written(value); });
  return dump_json(json);
}

Record deserialize(const std::string& text) {
  Record record;
  try {
    const Json json = Json::parse(text);
    record_fields(record, [&](const char* name, auto& value) { read(json.at(name), value); });
  } catch (const Json::exception& error) {
    fail_uncoded(ErrorKind::damaged, "The stored job {} cannot be read: {}.", record.job.job_id, error.what());
  }
  return record;
}

int64_t now() { return std::time(nullptr); }

std::string iso_time(int64_t seconds) {
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&seconds, &parts))};
}

Job::Failure failure_of(const std::exception& error) {
  if (const auto* known = dynamic_cast<const Error*>(&error)) return {known->kind(), error.what()};
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {ErrorKind::out_of_memory, "The host ran out of memory."};
  const bool from_system = dynamic_cast<const std::system_error*>(&error) != nullptr;
  return {from_system ? ErrorKind::io : ErrorKind::internal, error.what()};
}

}  // namespace jobs
}  // namespace spikefit
