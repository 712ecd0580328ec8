// The routes of the queue and of sweeps.
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/keyed.h"
#include "api/local.h"
#include "api/queue/queue_json.h"
#include "jobs/queue/queue.h"
#include "server/route.h"

namespace spikefit::server {
namespace {

using wire::schema;
using Given = const Arguments&;

QueueOptions options_of(Given given) { return {.parallel = given.query.value("parallel", QueueOptions().parallel)}; }

Reply add_entry(Given given) {
  const QueueEntry entry = given.query.contains("key")
                               ? api::enqueue_once(given.query["key"], given.body, options_of(given))
                               : enqueue(api::read_request(given.body), options_of(given));
  Reply reply = json_reply(wire::write(entry));
  reply.headers["Location"] = under_api("/queue/" + entry.entry_id);
  return reply;
}

Reply delete_entry(Given given) {
  remove_entry(given.id);
  return json_reply(wire::write(api::Deleted{given.id}));
}

Reply show_sweep(Given given) {
  const SweepReport report = find_sweep(given.id);
  const std::string accept = given.call.header("accept");
  const bool prefers_csv = preference(accept, "text/csv") > preference(accept, "application/json");
  if (given.query.value("format", prefers_csv ? "csv" : "json") == "json") return json_reply(wire::write(report));
  // The sweep's name is the user's text, so it stays out of the header.
  return {.media_type = "text/csv; charset=utf-8",
          .body = to_csv(report),
          .headers = {{"Content-Disposition", "attachment; filename=\"sweep.csv\""}}};
}

}  // namespace

// clang-format off
std::vector<Route> queue_routes() {
  const Parameter parallel = {"parallel", FieldType::integer,
    "Start while fewer than this many of the home's queued jobs are on the device; 1 unless given",
    1, jobs::kMaxParallel};
  return {
    {.method = "POST", .path = under_api("/queue"), .name = "enqueue",
     .summary = "Check a request, and let it wait for its turn",
     .parameters = {parallel, {"key", FieldType::text,
                               "12 hexadecimal digits. The entry is entry-KEY, and a repeated call gives that entry."}},
     .takes = schema<Request>, .status = 202, .gives = schema<QueueEntry>, .may_wait = true, .handle = add_entry},
    {.method = "GET", .path = under_api("/queue"), .name = "queue",
     .summary = "List the entries that wait or whose job is live", .gives = schema<Queue>,
     .handle = [](Given) { return json_reply(wire::write(list_queue())); }},
    {.method = "GET", .path = under_api("/queue/{id}"), .name = "entry",
     .summary = "Show an entry, also after its job has ended", .gives = schema<QueueEntry>,
     .handle = [](Given given) { return json_reply(wire::write(find_entry(given.id))); }},
    {.method = "DELETE", .path = under_api("/queue/{id}"), .name = "remove_entry",
     .summary = "Remove an entry that still waits", .gives = schema<api::Deleted>, .handle = delete_entry},

    {.method = "POST", .path = under_api("/sweeps"), .name = "add_sweep",
     .summary = "Check every combination, and queue those that the sweep lacks", .parameters = {parallel},
     .takes = wire::sweep_schema, .status = 202, .gives = schema<AddedSweep>, .may_wait = true,
     .handle = [](Given given) {
       return json_reply(wire::write(add_sweep(api::read_sweep(given.body), options_of(given))));
     }},
    {.method = "GET", .path = under_api("/sweeps"), .name = "sweeps", .summary = "List sweeps, newest first",
     .gives = schema<api::SweepList>,
     .handle = [](Given) { return json_reply(wire::write(api::SweepList{list_sweeps()})); }},
    {.method = "GET", .path = under_api("/sweeps/{id}"), .name = "sweep",
     .summary = "Give each combination's mean and spread over seeds. The id is the sweep's name.",
     .parameters = {{.name = "format", .type = FieldType::choice, .help = "Overrides Accept",
                     .choices = {"json", "csv"}}},
     .gives = schema<SweepReport>, .also_gives = "text/csv", .handle = show_sweep},
    {.method = "DELETE", .path = under_api("/sweeps/{id}"), .name = "remove_sweep",
     .summary = "Remove a sweep's entries that still wait. Its jobs stay.", .gives = schema<api::RemovedSweep>,
     .handle = [](Given given) {
       return json_reply(wire::write(api::RemovedSweep{given.id, remove_sweep(given.id)}));
     }},
    {.method = "POST", .path = under_api("/slurm-array"), .name = "slurm_array",
     .summary = "Give a sweep as a script for sbatch. It queues nothing.",
     .takes = wire::sweep_schema, .gives = schema<api::SlurmArray>,
     .handle = [](Given given) {
       return json_reply(wire::write(api::SlurmArray{slurm_array(api::read_sweep(given.body))}));
     }},
  };
}
// clang-format on

}  // namespace spikefit::server
