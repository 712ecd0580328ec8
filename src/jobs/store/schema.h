#pragma once

#include "jobs/store/database.h"

namespace spikefit::jobs {

// Version 1 listed the datasets that the user had added. Each dataset's own folder now says so.
inline constexpr int64_t kStoreVersion = 2;

// Makes the tables of a new store, or brings an older one up to date. A newer one fails as `damaged`.
void prepare_schema(Database& store);

}  // namespace spikefit::jobs
