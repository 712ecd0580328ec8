#pragma once

#include "base/json.h"
#include "request/fields.h"
#include "spikefit/request.h"

namespace spikefit {

// Reads a JSON object of fields. Any value may also be a string, as flags and forms give it.
// Throws InvalidRequest with every field at fault.
Request request_from_json(const Json& given);

// Every field in the table's order. One that is not set is null where null is valid, and absent otherwise.
Json to_json(const Request& request);

// Throws InvalidRequest unless the request is within the table's limits and its fields agree.
void validate(const Request& request);

// Fills in `steps`, `device` and `micro_batch_size` where they are not set, and `warmup_steps` once `steps` is known.
Request with_defaults(Request request, Device default_device);

int64_t default_warmup_steps(int64_t steps);

// {"small": {"d_model": 128, ...}, ...}
const Json& presets();
// The fields that a preset fills. Throws InvalidRequest for an unknown name.
const Json& preset(std::string_view name);

// The fields of `under`, replaced by those of `over`. Giving `steps` or `epochs` in `over` replaces either.
Json overlay(Json under, const Json& over);

// Fills in the fields that a base model fixes, which are its structure and tokenizer, from that model's request.
// Throws InvalidRequest where `given` has another value for one of them.
Json inherit(Json given, const Request& base);

}  // namespace spikefit
