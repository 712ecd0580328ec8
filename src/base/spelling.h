#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spikefit {

// With ASCII letters in lower case.
std::string lower_case(std::string_view text);

// The known name that `name` was probably meant for: one that holds it, or is within one edit for each three letters.
std::optional<std::string_view> nearest_name(std::string_view name, const std::vector<std::string_view>& known);

// The number with a comma between thousands: "16,384".
std::string with_commas(int64_t number);

}  // namespace spikefit
