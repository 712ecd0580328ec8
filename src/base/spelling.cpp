#include "base/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace spikefit {
namespace {

// An edit adds, drops or changes a letter, or swaps two neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

std::string_view without_dashes(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('-'), name.size()));
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::optional<std::string_view> nearest_name(std::string_view name, const std::vector<std::string_view>& known) {
  const std::string typed = lower_case(without_dashes(name).substr(0, 64));
  // Of "jobs cancle", only the last word is in doubt.
  const size_t letters = typed.size() - (typed.rfind(' ') + 1);
  // A name that holds the typed word ("batch_size" for "batch") beats one that is merely short.
  const auto rank = [&](std::string_view candidate) {
    const bool holds = letters >= 4 && candidate.find(typed) != std::string_view::npos;
    return std::pair(!holds, edit_distance(typed, without_dashes(candidate)));
  };
  const auto best = std::ranges::min_element(known, {}, rank);
  if (best == known.end()) return std::nullopt;
  const auto [lacks_word, edits] = rank(*best);
  return lacks_word && edits > letters / 3 ? std::nullopt : std::optional(*best);
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign + 3;) text.insert(end -= 3, ",");
  return text;
}

}  // namespace spikefit
