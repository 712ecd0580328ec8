#include "train/sampling/stop_texts.h"

#include <algorithm>

namespace spikefit {

std::string StopTexts::push(std::string_view piece) {
  held_ += piece;
  size_t cut = std::string::npos;
  for (const std::string& text : texts_) cut = std::min(cut, held_.find(text));
  found_ = cut != std::string::npos;
  if (found_) return finish().substr(0, cut);

  const auto may_begin_at = [&](size_t at) {
    const std::string_view end = std::string_view(held_).substr(at);
    return std::ranges::any_of(texts_, [&](const std::string& text) { return text.starts_with(end); });
  };
  cut = 0;
  while (cut < held_.size() && !may_begin_at(cut)) ++cut;
  std::string released = held_.substr(0, cut);
  held_.erase(0, cut);
  return released;
}

}  // namespace spikefit
