#pragma once

#include "jobs/store/record.h"

// A job is abandoned when its record says that it is live, but its worker has gone without recording an end.
namespace spikefit::jobs {

bool is_abandoned(const Job& job);

// Ends the job as `interrupted`, with the cause as far as it can be told. After a forced cancel it is `cancelled`.
void mark_abandoned(Record& record);

}  // namespace spikefit::jobs
