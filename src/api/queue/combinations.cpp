#include "api/queue/combinations.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "jobs/queue/entries.h"
#include "request/request.h"
#include "request/values.h"

namespace spikefit::api {
namespace {

void check_name(const std::string& name) {
  parse_value(*find_field("name"), name);
  // The name is part of a route.
  if (name.find_first_not_of('.') == std::string::npos || name.find('/') != std::string::npos) {
    fail_field("name", "bad_sweep_name", "A sweep needs a name, which has no slash and is not only dots.");
  }
}

// Each run reads the files for itself, and a pipe can be read only once.
void require_rereadable(const Text& text) {
  for (const fs::path& path : text.paths) {
    if (std::error_code ignored; path != "-" && !fs::is_other(path, ignored)) continue;
    fail(ErrorKind::invalid_request, "sweep_reads_pipe",
         "A sweep cannot read {path}, which is not a file. Store it with `spikefit datasets add`, and give its id.",
         path.string());
  }
}

int64_t count_combinations(const std::vector<Sweep::Variation>& vary) {
  if (vary.empty()) fail_field("vary", "nothing_to_vary", "A sweep needs a field to vary.");
  std::set<std::string> fields;
  int64_t count = 1;
  for (const auto& [field, values] : vary) {
    if (values.empty()) fail_field("vary", "no_values_to_vary", "{field:.60} needs at least one value.", field);
    if (!fields.insert(field).second) fail_field("vary", "varied_twice", "{field:.60} is varied twice.", field);
    count *= std::ssize(values);
    if (count > jobs::kMaxWaitingEntries) {
      fail_field("vary", "too_many_combinations", "A sweep can have at most {limit} combinations.",
                 with_commas(jobs::kMaxWaitingEntries));
    }
  }
  return count;
}

}  // namespace

std::vector<Request> combinations(const Sweep& sweep, const TrainOptions& options) {
  check_name(sweep.name);
  if (options.out) fail_field("out", "sweep_has_no_out", "The runs of a sweep cannot share one out folder.");
  require_rereadable(options.text);
  require_rereadable(options.validation);
  const int64_t count = count_combinations(sweep.vary);
  Json common = to_json(sweep.request);
  if (!sweep.request.name) common["name"] = sweep.name;

  std::vector<Request> requests;
  std::set<std::string> seen;
  for (int64_t index = 0; index < count; ++index) {
    Json values = Json::object();
    int64_t stride = count;
    for (const Sweep::Variation& variation : sweep.vary) {
      const int64_t size = std::ssize(variation.values);
      stride /= size;
      values[variation.field] = variation.values[static_cast<size_t>(index / stride % size)];
    }
    Request request = request_from_json(overlay(common, values));
    if (seen.insert(dump_json(to_json(request))).second) requests.push_back(std::move(request));
  }
  return requests;
}

std::string identity_without_seed(const jobs::Record& record) {
  Request request = record.job.request;
  request.seed = 0;
  return dump_json(to_json(request)) + record.dataset_id + ' ' + record.tokenizer_digest;
}

std::string spelled(const Request& request, std::string_view field) {
  const Json value = get_field(request, *find_field(field));
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : dump_json(value);
}

std::vector<std::string> differing_fields(const std::vector<Request>& requests) {
  std::vector<std::string> names;
  for (const Field& field : request_fields()) {
    const auto differs = [&](const Request& request) {
      return get_field(request, field) != get_field(requests.front(), field);
    };
    if (std::ranges::any_of(requests, differs)) names.emplace_back(field.name);
  }
  return names;
}

}  // namespace spikefit::api
