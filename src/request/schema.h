#pragma once

#include <span>

#include "base/wire.h"
#include "request/request.h"

// The wire forms that come from a table of fields.
namespace spikefit::wire {

// The JSON Schema of the values that parse_value() takes for this field.
Json field_schema(const Field& field);
// The schema of an object that may have these fields and no others. `defaults` maps some of them to their defaults.
Json fields_schema(std::string_view description, std::span<const Field> fields, const Json& defaults);

template <>
struct Codec<Request> {
  static Json write(const Request& request) { return spikefit::to_json(request); }
  static Request read(const Json& json) { return request_from_json(json); }
  static Json schema(Json& named);
};

const Enumeration& describe(Of<Device>);
const Enumeration& describe(Of<FieldType>);
// A row of the table of fields, as /config shows it.
const Object<Field>& describe(Of<Field>);

}  // namespace spikefit::wire
