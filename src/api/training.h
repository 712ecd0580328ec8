#pragma once

#include "jobs/launch/admission.h"

// What the SDK and the JSON functions share.
namespace spikefit::api {

Capacity check(const Request& request, const CapacityOptions& options, jobs::Fetch fetch);

// A gate that gives a launch up once `is_wanted` says no.
Gate gate_while(const std::function<bool()>& is_wanted);

// Shows the job to `keep_waiting` until it has ended, or the answer is no.
Job follow(const std::string& job_id, const std::function<bool(const Job&)>& keep_waiting);

}  // namespace spikefit::api
