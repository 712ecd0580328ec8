#pragma once

#include <string>

#include "jobs/store/database.h"
#include "spikefit/spikefit.h"

// What stays in the home, and what may go.
namespace spikefit::jobs {

// One that an unfinished job reads fails as `conflict`.
void delete_dataset(Database& store, const std::string& dataset_id);

// Removes only what is known to be needed by no job and no model. Datasets that the user added stay.
Cleanup clean(Database& store, bool dry_run);

}  // namespace spikefit::jobs
