#pragma once

#include "request/schema.h"
#include "spikefit/capacity.h"

namespace spikefit {

// Every key is present; what is not known is null.
Json to_json(const Capacity& report);
// Reads what to_json wrote.
Capacity capacity_from_json(const Json& json);

// What devices() gives, but that no holder is named as a job.
Devices read_devices();

namespace wire {

const Object<Capacity>& describe(Of<Capacity>);
const Object<Devices>& describe(Of<Devices>);
const Object<Capacity::Part>& describe(Of<Capacity::Part>);
const Object<Capacity::Remedy>& describe(Of<Capacity::Remedy>);
const Object<Capacity::Process>& describe(Of<Capacity::Process>);
const Object<Capacity::OtherGpu>& describe(Of<Capacity::OtherGpu>);
const Object<Devices::Host>& describe(Of<Devices::Host>);
const Object<Devices::Card>& describe(Of<Devices::Card>);

}  // namespace wire
}  // namespace spikefit
