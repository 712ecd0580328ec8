#pragma once

#include "jobs/store/record.h"

namespace spikefit::jobs {

// Fails as `disk_full` unless the home's disk has room for all that the job has still to write, and the disk of its
// `out` has room for the model. It is a check, not a reservation.
void require_disk_space(const Record& record);

}  // namespace spikefit::jobs
