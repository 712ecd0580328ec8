#include "text/tokenizers/pieces.h"

#include <algorithm>

#include "base/error.h"
#include "text/datasets/stored_text.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr size_t kPieceBytes = size_t{256} << 10;
constexpr size_t kMaxPieceBytes = size_t{4} << 20;
// How far a trial looks each way. WordPiece judges a word whole, up to 100 characters.
constexpr size_t kReach = 512;
// How far back from a piece's end cuts are looked for, and how many of each kind are tried.
constexpr size_t kSearchBytes = size_t{16} << 10;
constexpr int kTrials = 32;
// In a long run such as "aaaa", tokens line up with the run's start, which a trial may not see. So a cut must hold
// from this many neighbouring starts.
constexpr int kStarts = 4;

bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\t'; }

}  // namespace

PieceReader::PieceReader(MendingFile file, const LoadedTokenizer* tokenizer, bool blank_lines)
    : file_(std::move(file)), size_(file_.size()), tokenizer_(tokenizer), blank_lines_(blank_lines) {}

void PieceReader::fill(size_t bytes) {
  while (text_.size() < bytes && read_ < size_) {
    const size_t start = text_.size();
    const size_t size = std::min(bytes - start, static_cast<size_t>(size_ - read_));
    text_.resize(start + size);
    file_.read_at(read_, text_.data() + start, size);
    read_ += static_cast<int64_t>(size);
    if (blank_lines_) marks_to_blank_lines(text_, start);
  }
}

bool PieceReader::next(Piece& piece) {
  size_t cut = 0;
  for (size_t goal = kPieceBytes; cut == 0; goal += kPieceBytes) {
    if (goal > kMaxPieceBytes) {
      fail(ErrorKind::too_large, "run_too_long",
           "The text has a run of over {limit} MiB, near '{text}', that this tokenizer cannot take in "
           "parts. Break it with spaces or newlines.",
           kMaxPieceBytes >> 20, printable(std::string_view(text_).substr(character_start(text_, kPieceBytes)), 40));
    }
    const size_t wanted = goal + 2 * kReach;
    fill(wanted);
    cut = text_.size() < wanted ? text_.size() : find_cut(goal - kSearchBytes, goal);
    if (cut == lead_in_ && text_.size() == lead_in_) return false;
  }
  piece.text.assign(text_, 0, cut);
  piece.lead_in = lead_in_;
  const size_t kept = tokenizer_ != nullptr ? lead_in_start(cut) : cut;
  text_.erase(0, kept);
  lead_in_ = cut - kept;
  return true;
}

// A lead-in starts up to kReach bytes before its cut, within the same document.
size_t PieceReader::lead_in_start(size_t cut) const {
  size_t start = character_start(text_, cut - std::min(cut, kReach));
  for (size_t mark = 0; (mark = start + find_mark(std::string_view(text_).substr(start, cut - start))) < cut;) {
    start = mark + 1;
  }
  return start;
}

size_t PieceReader::find_cut(size_t first, size_t last) const {
  const std::string_view text = text_;
  if (const size_t mark = first + find_mark(text.substr(first)); mark < text.size()) return mark + 1;
  // Try the ends of words first, and then any character.
  int trials = 0;
  for (size_t at = last; at > first && trials < kTrials; --at) {
    if (!is_space(text[at]) || is_space(text[at - 1])) continue;
    if (can_cut(at)) return at;
    ++trials;
  }
  size_t at = last;
  for (trials = 0; trials < kTrials; ++trials) {
    at = character_start(text, at - 1);
    if (can_cut(at)) return at;
  }
  return 0;
}

bool PieceReader::can_cut(size_t at) const {
  if (tokenizer_ == nullptr) return true;
  const std::string_view text = text_;
  const size_t end = character_start(text, at + kReach);
  size_t start = lead_in_start(at);
  for (int i = 0; i < kStarts && start > 0; ++i, start = character_start(text, start - 1)) {
    if (find_mark(text.substr(start, 1)) == 0) break;
    std::vector<int32_t> before, across;
    tokenizer_->encode(text.substr(start, at - start), before);
    tokenizer_->encode(text.substr(start, end - start), across);
    if (std::ranges::mismatch(before, across).in1 != before.end()) return false;
  }
  return true;
}

}  // namespace spikefit::text
