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

}  // namespace spikefit::api
