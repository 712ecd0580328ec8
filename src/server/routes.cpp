#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/api.h"
#include "api/evaluation.h"
#include "api/keyed.h"
#include "api/queue/queue_json.h"
#include "base/error.h"
#include "base/spelling.h"
#include "server/openapi.h"
#include "server/route.h"

namespace spikefit::server {
namespace {

using enum FieldType;
using wire::schema;
using Given = const Arguments&;

template <typename T>
std::optional<T> optional(Given given, const char* name) {
  return given.query.contains(name) ? std::optional(given.query[name].get<T>()) : std::nullopt;
}

api::Page page(Given given) {
  return {given.query.value("limit", api::Page().limit), given.query.value("offset", api::Page().offset)};
}

std::string job_address(const Json& job) { return under_api("/jobs/" + job["job_id"].get<std::string>()); }

Reply located(const Json& value, const std::string& address) {
  Reply reply = json_reply(value);
  reply.headers["Location"] = address;
  return reply;
}

Reply job_reply(const Json& job) { return located(job, job_address(job)); }

// File names here are made from ids, which need no escaping.
std::map<std::string, std::string> attachment(const std::string& file_name) {
  return {{"Content-Disposition", fmt::format("attachment; filename=\"{}\"", file_name)}};
}

Reply capacity(Given given) {
  return json_reply(api::capacity(given.body, {.gpu_free_mb = optional<double>(given, "gpu_free_mb"),
                                               .gpu_total_mb = optional<double>(given, "gpu_total_mb"),
                                               .ranks = given.query.value("ranks", int64_t{1})}));
}

Json start_job(Given given) {
  const auto key = optional<std::string>(given, "key");
  return key ? api::start_job_once(*key, given.body, given.call.is_wanted)
             : api::start_job(given.body, given.call.is_wanted);
}

Reply list_jobs(Given given) {
  JobFilter filter{.name = optional<std::string>(given, "name"), .sweep = optional<std::string>(given, "sweep")};
  if (given.query.contains("state")) filter.state = api::job_state_named(given.query["state"]);
  return json_reply(api::jobs(page(given), filter));
}

Reply cancel(Given given) { return json_reply(api::cancel_job(given.id, given.query.value("force", false))); }

Reply resume(Given given) {
  return job_reply(api::resume_job(given.id, given.call.is_wanted, optional<std::string>(given, "gpu")));
}

Reply train(Given given) {
  const Json job = api::wait_for_job(start_job(given)["job_id"], given.call.is_wanted);
  if (job["state"] != "starting" && job["state"] != "running") return job_reply(job);
  throw HttpError(
      503,
      message("call_ended_before_job", "This call ended before its job, which goes on at {address}.", job_address(job)),
      {{"Location", job_address(job)}});
}

Reply metrics(Given given) {
  const api::MetricsQuery query{given.query.value("after_step", int64_t{0}), optional<int64_t>(given, "max_points")};
  const std::string accept = given.call.header("accept");
  const bool prefers_csv = preference(accept, "text/csv") > preference(accept, "application/json");
  if (given.query.value("format", prefers_csv ? "csv" : "json") == "json") {
    return json_reply(api::metrics(given.id, query));
  }
  const std::string id = api::job(given.id)["job_id"];
  return {.media_type = "text/csv; charset=utf-8",
          .headers = attachment(id + ".csv"),
          .stream = [id, query](const ByteSink& sink) { api::metrics_csv(id, query, sink); }};
}

void check_upload_size(Given given) {
  static const int64_t limit = api::config()["limits"]["upload_bytes"];
  if (std::cmp_greater(given.call.declared_bytes, limit)) {
    fail(ErrorKind::too_large, "upload_too_large", "The upload is over the limit of {limit} bytes.",
         with_commas(limit));
  }
}

Reply import_model(Given given) {
  check_upload_size(given);
  const Json model = api::import_model(given.call.read_body, given.query.value("edited", false));
  return located(model, under_api("/models/" + model["model_id"].get<std::string>()));
}

Reply train_tokenizer(Given given) {
  return json_reply(api::train_tokenizer(
      given.id,
      {given.query.value("kind", "bpe"), optional<int64_t>(given, "vocab_size"), given.query.value("name", "")}));
}

Reply upload(Given given) {
  check_upload_size(given);
  const api::Upload file{given.query["name"], optional<std::string>(given, "encoding"),
                         optional<std::string>(given, "text_field"), optional<std::string>(given, "delimiter")};
  const Json dataset = api::add_dataset(file, given.call.read_body);
  return located(dataset, under_api("/datasets/" + dataset["dataset_id"].get<std::string>()));
}

Reply download(Given given) {
  api::Download file = api::download_model(given.id, given.query.value("format", "spikefit"));
  return {.media_type = "application/x-tar",
          .headers = attachment(file.file_name),
          .stream = std::move(file.write),
          .stream_bytes = file.bytes};
}

template <Json (*Function)(const std::string&, const Json&, const std::function<bool()>&)>
Reply run_model(Given given) {
  try {
    return json_reply(Function(given.id, given.body, given.call.is_wanted));
  } catch (const Error&) {
    if (given.call.is_wanted()) throw;
    throw HttpError(503, message("call_abandoned", "This call ended before its answer was whole."));
  }
}

Reply health(Given given) {
  Json answer = {{"status", "ok"}};
  if (const auto challenge = optional<std::string>(given, "challenge")) {
    if (const auto proof = given.access.proof(given.call, *challenge)) answer["proof"] = *proof;
  }
  return json_reply(answer);
}

template <Json (*Function)()>
Reply without_arguments(Given) {
  return json_reply(Function());
}

template <Json (*Function)(const std::string&)>
Reply by_id(Given given) {
  return json_reply(Function(given.id));
}

// clang-format off
std::vector<Route> table() {
  const std::vector<Parameter> paging = {
    {"limit", integer, "The most entries to give; 50 unless given", 1, 1000},
    {"offset", integer, "How many newer entries to pass over"}};
  const Parameter key = {"key", text, "12 hexadecimal digits. The job is job-KEY, and a repeated call gives that job."};
  return {
    {.method = "POST", .path = under_api("/training-capacity"), .name = "capacity",
     .summary = "Say whether a request fits now. It creates, changes and downloads nothing.",
     .parameters = {{"gpu_free_mb", number, "With gpu_total_mb: plan for an imagined card with this much free"},
                    {"gpu_total_mb", number, "The imagined card's whole memory"},
                    {"ranks", integer, "Report for one of this many processes", 1, 65536}},
     .takes = schema<Request>, .gives = schema<Capacity>, .handle = capacity},
    {.method = "POST", .path = under_api("/train/start"), .name = "start",
     .summary = "Check a request, and start its job", .parameters = {key},
     .takes = schema<Request>, .status = 202, .gives = schema<Job>,
     .may_wait = true, .handle = [](Given given) { return job_reply(start_job(given)); }},
    {.method = "POST", .path = under_api("/train"), .name = "train",
     .summary = "Check a request, and answer when its job has ended. The job outlives the connection.",
     .parameters = {key}, .takes = schema<Request>, .gives = schema<Job>, .may_wait = true, .handle = train},

    {.method = "GET", .path = under_api("/jobs"), .name = "jobs", .summary = "List jobs, newest first",
     .parameters = {paging[0], paging[1], {"name", text, "Only the jobs with exactly this name"},
                    {.name = "state", .type = choice, .help = "Only the jobs in this state",
                     .choices = describe(wire::Of<JobState>()).values},
                    {"sweep", text, "Only the jobs of this sweep"}},
     .gives = schema<api::JobList>, .handle = list_jobs},
    {.method = "GET", .path = under_api("/jobs/{id}"), .name = "job", .summary = "Show a job",
     .gives = schema<Job>, .handle = by_id<api::job>},
    {.method = "DELETE", .path = under_api("/jobs/{id}"), .name = "delete_job",
     .summary = "Delete a job that has ended. Its model stays.", .gives = schema<api::Deleted>,
     .handle = by_id<api::delete_job>},
    {.method = "GET", .path = under_api("/jobs/{id}/metrics"), .name = "metrics",
     .summary = "Give a job's loss, learning rate, speed and firing rates by step",
     .parameters = {{"after_step", integer, "Give only later steps"},
                    {"max_points", integer, "Thin the steps to at most this many rows", 2, 10000},
                    {.name = "format", .type = choice, .help = "Overrides Accept", .choices = {"json", "csv"}}},
     .gives = schema<api::MetricTable>, .also_gives = "text/csv", .handle = metrics},
    {.method = "POST", .path = under_api("/jobs/{id}/cancel"), .name = "cancel",
     .summary = "Ask a job to save a checkpoint and end",
     .parameters = {{"force", boolean, "End it in mid-step, without a checkpoint"}},
     .gives = schema<Job>, .handle = cancel},
    {.method = "POST", .path = under_api("/jobs/{id}/resume"), .name = "resume",
     .summary = "Check again, and go on from the last checkpoint",
     .parameters = {{"gpu", text, "Go on with this gpu, in place of the job's own"}},
     .status = 202, .gives = schema<Job>, .may_wait = true, .handle = resume},

    {.method = "POST", .path = under_api("/datasets"), .name = "upload", .summary = "Upload a text to train on",
     .parameters = {{.name = "name", .type = text, .help = "The file's name, which says its format", .required = true},
                    {"encoding", text, "The text's encoding, unless it is UTF-8 or has a BOM"},
                    {"text_field", text, "The field or column of each record that holds the text"},
                    {"delimiter", text, "What separates the columns of a CSV file"}},
     .takes_file = true, .status = 201, .gives = schema<text::Dataset>, .may_wait = true, .handle = upload},
    {.method = "GET", .path = under_api("/datasets"), .name = "datasets", .summary = "List datasets, newest first",
     .gives = schema<api::DatasetList>, .handle = without_arguments<api::datasets>},
    {.method = "GET", .path = under_api("/datasets/{id}"), .name = "dataset", .summary = "Show a dataset",
     .gives = schema<text::Dataset>, .handle = by_id<api::dataset>},
    {.method = "DELETE", .path = under_api("/datasets/{id}"), .name = "delete_dataset",
     .summary = "Delete a dataset that no job needs", .gives = schema<api::Deleted>,
     .handle = by_id<api::delete_dataset>},

    {.method = "GET", .path = under_api("/models"), .name = "models", .summary = "List models, newest first",
     .parameters = paging, .gives = schema<api::ModelList>,
     .handle = [](Given given) { return json_reply(api::models(page(given))); }},
    {.method = "POST", .path = under_api("/models"), .name = "import_model",
     .summary = "Check the model in a downloaded tar file, and add it",
     .parameters = {{"edited", boolean, "Take files that do not match the tar's manifest"}},
     .takes_file = true, .status = 201, .gives = schema<jobs::ModelSummary>, .may_wait = true, .handle = import_model},
    {.method = "GET", .path = under_api("/models/{id}"), .name = "model", .summary = "Show a model",
     .gives = schema<jobs::ModelSummary>, .handle = by_id<api::model>},
    {.method = "DELETE", .path = under_api("/models/{id}"), .name = "delete_model",
     .summary = "Delete a model that no job needs", .gives = schema<api::Deleted>, .handle = by_id<api::delete_model>},
    {.method = "GET", .path = under_api("/models/{id}/download"), .name = "download",
     .summary = "Download a model's folder",
     .parameters = {{.name = "format", .type = choice, .help = "What is to load it; spikefit unless given",
                     .choices = {"spikefit", "transformers"}}},
     .also_gives = "application/x-tar", .handle = download},
    {.method = "POST", .path = under_api("/models/{id}/generate"), .name = "generate",
     .summary = "Continue a prompt with a model, or with a job's last checkpoint",
     .takes = wire::generate_options_schema, .gives = schema<api::GeneratedText>, .may_wait = true,
     .handle = run_model<api::generate>},
    {.method = "POST", .path = under_api("/models/{id}/evaluate"), .name = "evaluate",
     .summary = "Measure a model's loss, firing and operations on a text", .takes = wire::evaluate_options_schema,
     .gives = schema<Evaluation>, .may_wait = true, .handle = run_model<api::evaluate>},
    {.method = "POST", .path = under_api("/models/{id}/score"), .name = "score",
     .summary = "Give the log-likelihood of each document", .takes = wire::score_options_schema,
     .gives = schema<api::ScoreList>, .may_wait = true, .handle = run_model<api::score>},

    {.method = "GET", .path = under_api("/tokenizers"), .name = "tokenizers", .summary = "List tokenizers",
     .gives = schema<api::TokenizerList>, .handle = without_arguments<api::tokenizers>},
    {.method = "POST", .path = under_api("/datasets/{id}/tokenizer"), .name = "train_tokenizer",
     .summary = "Learn a tokenizer from a dataset",
     .parameters = {{.name = "kind", .type = choice, .help = "bpe unless given", .choices = {"bpe", "word"}},
                    {"vocab_size", integer, "The most tokens; unless given, 8,192 for bpe and every word for word"},
                    {"name", text, "What a request will call it; made from its digest unless given"}},
     .status = 201, .gives = schema<text::TokenizerInfo>, .may_wait = true, .handle = train_tokenizer},
    {.method = "POST", .path = under_api("/tokenizers"), .name = "fetch_tokenizer",
     .summary = "Fetch a tokenizer from Hugging Face", .takes = wire::tokenizer_name_schema,
     .gives = schema<text::TokenizerInfo>, .may_wait = true,
     .handle = [](Given given) { return json_reply(api::fetch_tokenizer(given.body)); }},
    {.method = "POST", .path = under_api("/clean"), .name = "clean",
     .summary = "Remove the checkpoints, texts and caches that no job or model needs",
     .parameters = {{"dry_run", boolean, "Only say what would be removed"}}, .gives = schema<Cleanup>,
     .handle = [](Given given) { return json_reply(api::clean(given.query.value("dry_run", false))); }},
    {.method = "GET", .path = under_api("/disk"), .name = "disk", .summary = "Show what takes the room in the home",
     .parameters = {{"limit", integer, "The most entries to list; 20 unless given", 1, 1000}},
     .gives = schema<DiskUsage>,
     .handle = [](Given given) { return json_reply(api::disk(given.query.value("limit", int64_t{20}))); }},
    {.method = "GET", .path = under_api("/devices"), .name = "devices",
     .summary = "Show the cards, their free memory and holders, and the one that a launch would use",
     .gives = schema<Devices>, .handle = without_arguments<api::devices>},
    {.method = "GET", .path = under_api("/config"), .name = "config",
     .summary = "Give the request's fields, defaults, limits and presets", .gives = schema<api::Config>,
     .handle = without_arguments<api::config>},

    {.method = "GET", .path = "/healthz", .name = "health", .summary = "Say that the server is up",
     .parameters = {{"challenge", text, "Asks for `proof` that the server has the token of its home"}},
     .gives = schema<wire::Entries<std::string>>, .is_open = true, .handle = health},
    {.method = "GET", .path = "/metrics", .name = "prometheus", .summary = "Give the server's figures to Prometheus",
     .also_gives = "text/plain", .handle = [](Given given) {
       return Reply{.media_type = "text/plain; version=0.0.4; charset=utf-8", .body = given.telemetry.exposition()};
     }},
    {.method = "GET", .path = "/openapi.json", .name = "openapi", .summary = "Give this document",
     .gives = schema<Json>,
     .handle = without_arguments<openapi>},
  };
}
// clang-format on

}  // namespace

std::string under_api(std::string_view path) { return std::string(kApiPrefix) + std::string(path); }

std::span<const Route> routes() {
  static const std::vector<Route> all = [] {
    std::vector<Route> joined = table();
    std::ranges::move(queue_routes(), std::back_inserter(joined));
    return joined;
  }();
  return all;
}

Reply json_reply(const Json& value) { return {.media_type = "application/json", .body = dump_json(value)}; }

}  // namespace spikefit::server
