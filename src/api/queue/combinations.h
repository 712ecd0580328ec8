#pragma once

#include <string>
#include <vector>

#include "jobs/store/record.h"
#include "spikefit/queue.h"

namespace spikefit::api {

// The sweep's distinct requests. The last variation changes fastest. Throws InvalidRequest unless all are valid.
std::vector<Request> combinations(const Sweep& sweep, const TrainOptions& options);

// The same for two records if they are the same run, but for their seeds.
std::string identity_without_seed(const jobs::Record& record);

// A field's value as its flag takes it. It is empty if the field is not set.
std::string spelled(const Request& request, std::string_view field);

// The fields whose value is not the same in all the requests, in the order of the request's table.
std::vector<std::string> differing_fields(const std::vector<Request>& requests);

}  // namespace spikefit::api
