#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/local.h"
#include "api/options.h"
#include "api/queue/queue_json.h"
#include "api/training.h"
#include "capacity/report.h"
#include "jobs/store/models.h"
#include "jobs/store/store.h"
#include "request/request.h"
#include "request/values.h"

namespace spikefit::api {

namespace store = spikefit::jobs;

Json defaults_from(Request base, const Json& given) {
  // What followed from the base's steps or batch follows from the new ones.
  if (base.steps && base.warmup_steps == default_warmup_steps(*base.steps)) base.warmup_steps.reset();
  Request asked = base;
  if (given.contains("batch_size")) set_field(asked, *find_field("batch_size"), given["batch_size"]);
  if (base.micro_batch_size >= std::min(base.batch_size, asked.batch_size)) base.micro_batch_size.reset();
  // The device is this host's matter. The launch fills in the texts, since it knows whether files were given.
  base.device.reset();
  base.gpu.reset();
  base.dataset.reset();
  base.validation_dataset.reset();
  return spikefit::to_json(base);
}

Request read_request(const Json& given) {
  const Field& field = *find_field("base_model_id");
  Request partial;
  const bool has_base =
      given.contains(field.name) && set_field(partial, field, given[field.name]) && partial.base_model_id;
  if (!has_base) return request_from_json(given);
  const Request base = store::open_base(*partial.base_model_id).folder.config().request;
  return request_from_json(overlay(defaults_from(base, given), inherit(given, base)));
}

Json capacity(const Json& request, const CapacityOptions& options) {
  return spikefit::to_json(check(read_request(request), options, store::Fetch::never));
}

Json start_job(const Json& request, const std::function<bool()>& is_wanted) {
  return store::to_json(start(read_request(request), {.gate = gate_while(is_wanted)}));
}

Json resume_job(const std::string& job_id, const std::function<bool()>& is_wanted,
                const std::optional<std::string>& gpu) {
  return store::to_json(resume(job_id, gate_while(is_wanted), gpu));
}

Json job(const std::string& job_id) { return store::to_json(find_job(job_id)); }
Json cancel_job(const std::string& job_id, bool force) { return store::to_json(cancel(job_id, force)); }

Json wait_for_job(const std::string& job_id, const std::function<bool()>& keep_waiting) {
  return store::to_json(follow(job_id, [&](const Job&) { return keep_waiting(); }));
}

Json delete_job(const std::string& job_id) {
  store::Database database;
  store::delete_job(database, job_id);
  return wire::write(Deleted{job_id});
}

Json jobs(const Page& page) { return jobs(page, {}); }

Json job_counts() {
  store::Database database;
  Json counts = Json::object();
  for (int state = 0; const int64_t count : store::count_jobs(database)) {
    counts[to_string(static_cast<JobState>(state++))] = count;
  }
  return counts;
}

}  // namespace spikefit::api
