#pragma once

#include <span>

#include "base/json.h"
#include "request/fields.h"

// Reads single values: the request's fields, options and query parameters. All take the same spellings, and are
// refused in the same words.
namespace spikefit {

// The value in its usual form: a number for "64", "LIF" for "lif", true for "true". The field needs no `member`.
// Throws InvalidRequest for this field if the value is not within its limits.
Json parse_value(const Field& field, const Json& value);

// Parses each key of an object as the field of that name. Returns the valid ones, and adds the others to `faults`.
Json parse_values(std::span<const Field> fields, const Json& object, InvalidRequest::FieldMessages& faults);

// Stores a value that parse_value() or parse_values() gave.
void set_parsed_field(Request& request, const Field& field, const Json& parsed);

// Stores `value` in the request, if it is a spelling of a valid value.
bool set_field(Request& request, const Field& field, const Json& value);

// Null where the field is not set.
Json get_field(const Request& request, const Field& field);

}  // namespace spikefit
