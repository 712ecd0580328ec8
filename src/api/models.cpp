#include "jobs/store/models.h"

#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/local.h"
#include "api/options.h"

namespace spikefit::api {

Json models(const Page& page) {
  check_page(page);
  jobs::Database store;
  return wire::write(
      ModelList{jobs::list_models(store, page.limit, page.offset), jobs::count_models(store), page.limit, page.offset});
}

Json model(const std::string& model_id) {
  jobs::Database store;
  return wire::write(jobs::find_model(store, model_id));
}

Json delete_model(const std::string& model_id) {
  jobs::Database store;
  jobs::delete_model(store, model_id);
  return wire::write(Deleted{model_id});
}

Json to_json(const Evaluation& evaluation) {
  Json rates = Json::object();
  for (const auto& [name, rate] : evaluation.layers) rates[name] = rate;
  return {{"loss", evaluation.loss},
          {"perplexity", evaluation.perplexity},
          {"bits_per_byte", evaluation.bits_per_byte},
          {"firing_rates", std::move(rates)},
          {"synaptic_operations_per_token", evaluation.synaptic_operations_per_token},
          {"tokens", evaluation.tokens},
          {"seq_len", evaluation.seq_len},
          {"text_summary", evaluation.text_summary}};
}

}  // namespace spikefit::api
