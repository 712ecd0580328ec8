#include "jobs/store/record.h"

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "jobs/store/job_json.h"

namespace spikefit {

std::string_view to_string(JobState state) {
  constexpr std::array names = {"starting", "running", "completed", "failed", "cancelled", "interrupted"};
  return names.at(static_cast<size_t>(state));
}

namespace wire {

using jobs::Record;

// clang-format off
const Object<Record>& describe(Of<Record>) {
  static const Object<Record> object{"Record", "What is stored beside the keys of the job", {
    {"dataset_id", &Record::dataset_id},
    {"tokenizer_digest", &Record::tokenizer_digest},
    {"base_model", &Record::base_model},
    {"vocab_size", &Record::vocab_size},
    {"threads", &Record::threads},
    {"ranks", &Record::ranks},
    {"stop_now", &Record::stop_now},
  }};
  return object;
}
// clang-format on

}  // namespace wire

namespace jobs {

Json to_json(const Job& job) { return wire::write(job); }

std::string serialize(const Record& record) {
  Json json = wire::write(record.job);
  json.update(wire::write(record));
  return dump_json(json);
}

Record deserialize(const std::string& job_id, const std::string& text) {
  try {
    const Json json = parse_json(text, "job.json", ErrorKind::damaged);
    auto record = wire::read<Record>(json);
    record.job = wire::read<Job>(json);
    if (record.job.job_id == job_id) return record;
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): every cause gets the same sentence.
  } catch (const Error&) {            // NOLINT(bugprone-empty-catch)
  }
  fail(ErrorKind::damaged, "job_damaged",
       "The record of {job_id} is damaged or lost. The job cannot be resumed, but it can be deleted, and any "
       "checkpoint of it can still be a base model.",
       job_id);
}

int64_t now() { return std::time(nullptr); }

std::string iso_time(int64_t seconds) { return wire::iso_time(seconds); }

Job::Failure failure_of(const std::exception& error) {
  const auto failure = [](ErrorKind kind, const Message& said) {
    return Job::Failure{kind, said.text, said.code, said.arguments};
  };
  if (const auto* known = dynamic_cast<const Error*>(&error)) return failure(known->kind(), known->message());
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return failure(ErrorKind::out_of_memory, message("host_out_of_memory", "The host ran out of memory."));
  }
  const bool from_system = dynamic_cast<const std::system_error*>(&error) != nullptr;
  return {from_system ? ErrorKind::io : ErrorKind::internal, error.what()};
}

}  // namespace jobs
}  // namespace spikefit
