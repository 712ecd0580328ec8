#include "text/tokenizers/tokenize.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "base/cgroup.h"
#include "text/datasets/stored_text.h"
#include "text/tokenizers/pieces.h"

namespace spikefit::text {
namespace {

using namespace std::chrono_literals;

// More threads would only wait for the disk, and each takes memory for its own cache of words.
constexpr int kMaxThreads = 32;

std::vector<int32_t> ids_of(const Piece& piece, const LoadedTokenizer& tokenizer) {
  std::vector<int32_t> ids;
  std::string_view rest = piece.text;
  tokenizer.encode(rest.substr(0, piece.lead_in), ids);
  const auto lead_in_tokens = std::ssize(ids);
  ids.clear();
  while (true) {
    const size_t mark = find_mark(rest);
    tokenizer.encode(rest.substr(0, mark), ids);
    if (mark == rest.size()) break;
    ids.push_back(static_cast<int32_t>(tokenizer.separator_id()));
    rest.remove_prefix(mark + 1);
  }
  ids.erase(ids.begin(), ids.begin() + std::min(lead_in_tokens, std::ssize(ids)));
  return ids;
}

template <typename Id>
std::string packed(const std::vector<int32_t>& ids) {
  const std::vector<Id> narrow(ids.begin(), ids.end());
  return {reinterpret_cast<const char*>(narrow.data()), narrow.size() * sizeof(Id)};
}

// Each thread takes the next piece, encodes it, and waits for its turn to write.
class Pipeline {
 public:
  // `tokenizer` is null for `byte`.
  Pipeline(MendingFile text, const LoadedTokenizer* tokenizer, int width, CheckedWriter& out)
      : tokenizer_(tokenizer),
        pieces_(std::move(text), tokenizer, tokenizer == nullptr || tokenizer->separator_id() < 0),
        width_(width),
        out_(out) {}

  void work(const TokenizeProgress& progress) noexcept {
    try {
      auto told = std::chrono::steady_clock::time_point();
      for (Piece piece; const auto taken = take(piece);) {
        encode_and_write(piece, taken->number);
        if (const auto now = std::chrono::steady_clock::now(); progress && now - told > 200ms) {
          told = now;
          progress(taken->share);
        }
      }
    } catch (...) {
      const std::scoped_lock lock(reading_, writing_);
      if (!failure_) failure_ = std::current_exception();
      turn_.notify_all();
    }
  }

  // Call it once every thread has returned from work().
  TokenCounts result() const {
    if (failure_) std::rethrow_exception(failure_);
    return counts_;
  }

 private:
  struct Taken {
    int64_t number;
    double share;
  };

  std::optional<Taken> take(Piece& piece) {
    const std::lock_guard lock(reading_);
    if (failure_ || !pieces_.next(piece)) return std::nullopt;
    return Taken{taken_++, pieces_.share_read()};
  }

  void encode_and_write(Piece& piece, int64_t number) {
    int64_t unknown = 0;
    if (tokenizer_ != nullptr) {
      const std::vector<int32_t> ids = ids_of(piece, *tokenizer_);
      if (tokenizer_->unknown_id() >= 0) unknown = std::ranges::count(ids, tokenizer_->unknown_id());
      piece.text = width_ == 2 ? packed<uint16_t>(ids) : packed<int32_t>(ids);
    }
    std::unique_lock lock(writing_);
    turn_.wait(lock, [&] { return written_ == number || failure_; });
    if (failure_) return;
    out_.write(piece.text);
    counts_.tokens += std::ssize(piece.text) / width_;
    counts_.unknown += unknown;
    ++written_;
    turn_.notify_all();
  }

  const LoadedTokenizer* tokenizer_;
  PieceReader pieces_;
  int width_;
  CheckedWriter& out_;
  std::mutex reading_;
  int64_t taken_ = 0;
  std::mutex writing_;
  std::condition_variable turn_;
  int64_t written_ = 0;
  TokenCounts counts_;
  std::exception_ptr failure_;  // Set under both locks.
};

}  // namespace

TokenCounts tokenize(MendingFile text, const Tokenizer& tokenizer, int width, CheckedWriter& out,
                     const TokenizeProgress& progress) {
  const auto loaded = tokenizer.is_byte() ? nullptr : tokenizer.vocabulary()->load();
  const int64_t threads = loaded ? std::min<int64_t>({usable_threads(), kMaxThreads, 1 + (text.size() >> 19)}) : 1;
  Pipeline pipeline(std::move(text), loaded.get(), width, out);
  {
    std::vector<std::jthread> helpers;
    for (int64_t i = 1; i < threads; ++i) helpers.emplace_back([&] { pipeline.work({}); });
    pipeline.work(progress);
  }
  return pipeline.result();
}

}  // namespace spikefit::text
