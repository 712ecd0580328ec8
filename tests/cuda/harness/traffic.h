#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace spikefit::harness {

// Does the work, and returns the bytes of the pages of `memory` that it read plus those of the pages that it wrote. A
// page that it reads only after writing it does not count as read.
int64_t measure_traffic(std::span<std::byte> memory, const std::function<void()>& work);

}  // namespace spikefit::harness
