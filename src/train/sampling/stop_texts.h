#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spikefit {

// Cuts a stream of text just before the first of some stop texts. It holds back whatever may turn out to begin one.
class StopTexts {
 public:
  // None of them is empty.
  explicit StopTexts(std::vector<std::string> texts) : texts_(std::move(texts)) {}

  // Takes the next piece, and gives the text that is now known to come before any stop text.
  std::string push(std::string_view piece);
  bool found() const { return found_; }
  // What is still held back when the stream ends.
  std::string finish() { return std::exchange(held_, {}); }

 private:
  std::vector<std::string> texts_;
  std::string held_;
  bool found_ = false;
};

}  // namespace spikefit
