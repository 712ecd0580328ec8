#include "api/keyed.h"

#include <nlohmann/json.hpp>

#include "api/local.h"
#include "api/training.h"
#include "base/error.h"
#include "jobs/home.h"
#include "jobs/launch/launch.h"
#include "jobs/queue/queue.h"
#include "request/request.h"

namespace spikefit::api {
namespace {

void check_key(const std::string& key) {
  if (spikefit::jobs::is_job_id("job-" + key)) return;
  fail_field("key", "bad_key", "key must be 12 hexadecimal digits in lower case.");
}

// The stored request also has the defaults that the launch filled in.
bool is_same(const Request& asked, const Request& stored) {
  const Json given = spikefit::to_json(asked);
  const Json filled = spikefit::to_json(stored);
  for (const auto& [name, value] : given.items()) {
    if (!value.is_null() && filled.value(name, Json()) != value) return false;
  }
  return true;
}

template <typename Made>
Made make_once(const std::string& id, const Request& request, Made (*find)(const std::string&),
               const std::function<Made()>& make) {
  const auto earlier = [&]() -> std::optional<Made> {
    try {
      Made found = find(id);
      if (is_same(request, found.request)) return found;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;
      return {};
    }
    fail(ErrorKind::conflict, "key_reused", "This key has made {id}, which has another request.", id);
  };
  if (auto made = earlier()) return *std::move(made);
  try {
    return make();
  } catch (const Error&) {
    // A call with the same key may have got there first, and taken the id or the memory.
    if (auto made = earlier()) return *std::move(made);
    throw;
  }
}

}  // namespace

Json start_job_once(const std::string& key, const Json& request, const std::function<bool()>& is_wanted) {
  check_key(key);
  const std::string id = "job-" + key;
  const Request asked = read_request(request);
  return spikefit::jobs::to_json(make_once<Job>(
      id, asked, find_job, [&] { return spikefit::jobs::start_job(asked, {.gate = gate_while(is_wanted)}, id); }));
}

QueueEntry enqueue_once(const std::string& key, const Json& request, const QueueOptions& options) {
  check_key(key);
  const std::string id = "entry-" + key;
  const Request asked = read_request(request);
  return make_once<QueueEntry>(id, asked, find_entry, [&] { return spikefit::jobs::add_entry(asked, options, id); });
}

}  // namespace spikefit::api
