#pragma once

#include <functional>
#include <string>

#include "base/json.h"
#include "spikefit/queue.h"

// Launches that a client can safely send again when it got no answer. `key` is 12 hexadecimal digits of the client's
// choice, and makes the id: "job-KEY" or "entry-KEY". If that exists, it is the answer, and nothing new is made. It
// fails as `conflict` if it has another request.
namespace spikefit::api {

Json start_job_once(const std::string& key, const Json& request, const std::function<bool()>& is_wanted);
QueueEntry enqueue_once(const std::string& key, const Json& request, const QueueOptions& options);

}  // namespace spikefit::api
