#include "base/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace spikefit {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])}));
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view nearest_name(std::string_view name, const std::vector<std::string_view>& known) {
  const std::string typed = lower_case(name.substr(0, 64));
  // A name that holds the typed word ("batch_size" for "batch") beats one that is merely short.
  return std::ranges::min(known, {}, [&](std::string_view candidate) {
    const bool holds = typed.size() >= 4 && candidate.find(typed) != std::string_view::npos;
    return std::pair(!holds, edit_distance(typed, candidate));
  });
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign + 3;) text.insert(end -= 3, ",");
  return text;
}

}  // namespace spikefit
