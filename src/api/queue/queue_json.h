#pragma once

#include <string>
#include <vector>

#include "api/api.h"
#include "base/wire.h"
#include "spikefit/queue.h"

// The queue and sweeps as JSON, for the server and for the command line's --json.
namespace spikefit::api {

struct SweepList {
  std::vector<SweepSummary> sweeps;
};

struct RemovedSweep {
  std::string name;
  int64_t removed = 0;
};

struct SlurmArray {
  std::string script;
};

// {"name": "rates", "request": {...}, "vary": {"seed": [1, 2]}}. Throws InvalidRequest.
Sweep read_sweep(const Json& body);

// Throws InvalidRequest.
JobState job_state_named(const std::string& name);
// A JobList, whose `total` counts the jobs that match.
Json jobs(const Page& page, const JobFilter& filter);

}  // namespace spikefit::api

namespace spikefit::wire {

const Object<QueueEntry>& describe(Of<QueueEntry>);
const Object<Queue>& describe(Of<Queue>);
const Object<Queue::Waiter>& describe(Of<Queue::Waiter>);
const Object<AddedSweep>& describe(Of<AddedSweep>);
const Object<SweepReport>& describe(Of<SweepReport>);
const Object<SweepReport::Row>& describe(Of<SweepReport::Row>);
const Object<SweepReport::Spread>& describe(Of<SweepReport::Spread>);
const Object<SweepSummary>& describe(Of<SweepSummary>);
const Object<api::SweepList>& describe(Of<api::SweepList>);
const Object<api::RemovedSweep>& describe(Of<api::RemovedSweep>);
const Object<api::SlurmArray>& describe(Of<api::SlurmArray>);

// The body that api::read_sweep() reads.
Json sweep_schema(Json& named);

}  // namespace spikefit::wire
