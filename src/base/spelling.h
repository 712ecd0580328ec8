#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spikefit {

// With ASCII letters in lower case.
std::string lower_case(std::string_view text);

// The known name that takes the fewest edits to reach from `name`.
std::string_view nearest_name(std::string_view name, const std::vector<std::string_view>& known);

// The number with a comma between thousands: "16,384".
std::string with_commas(int64_t number);

}  // namespace spikefit
