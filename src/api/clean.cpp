#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/api.h"
#include "jobs/store/storage.h"

namespace spikefit {

Cleanup clean(bool dry_run) {
  jobs::Database store;
  return jobs::clean(store, dry_run);
}

Json api::clean(bool dry_run) { return wire::write(spikefit::clean(dry_run)); }

}  // namespace spikefit
