// The SDK's functions on the queue.
#include "jobs/queue/queue.h"

#include "jobs/queue/take_up.h"
#include "jobs/store/store.h"
#include "request/request.h"

namespace spikefit {

QueueEntry enqueue(const Request& request, const QueueOptions& options) {
  validate(request);
  return jobs::add_entry(request, options);
}

Queue list_queue() {
  jobs::try_take_up_queue();
  jobs::Database store;
  return jobs::read_queue(store);
}

QueueEntry find_entry(const std::string& entry_id) {
  jobs::try_take_up_queue();
  jobs::Database store;
  return jobs::read_entry(store, entry_id);
}

void remove_entry(const std::string& entry_id) {
  jobs::Database store;
  jobs::delete_entry(store, entry_id);
}

std::vector<Job> list_jobs(const JobFilter& filter) {
  jobs::Database store;
  std::vector<Job> found;
  for (jobs::Record& record : jobs::list_jobs(store, filter, -1, 0)) found.push_back(std::move(record.job));
  return found;
}

}  // namespace spikefit
