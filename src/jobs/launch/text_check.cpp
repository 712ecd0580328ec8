#include "jobs/launch/text_check.h"

#include <limits>
#include <map>
#include <mutex>

#include "jobs/home.h"
#include "jobs/launch/launch.h"
#include "text/datasets/stored_text.h"
#include "text/tokenizers/tokenizer_cache.h"
#include "train/schedule.h"

namespace spikefit::jobs {
namespace {

// Stands for the length of a text that is not judged here.
constexpr int64_t kEnoughTokens = std::numeric_limits<int32_t>::max();
constexpr size_t kMostCountsKept = 256;

std::optional<text::Tokenizer> stored_tokenizer(const Request& request) {
  if (request.base_model_id) return tokenizer_of(open_base(*request.base_model_id).folder);
  for (const text::TokenizerInfo& info : text::list_tokenizers(home_path())) {
    if (info.name == request.tokenizer && !info.digest.empty())
      return text::Tokenizer::pinned(home_path(), info.digest);
  }
  return {};
}

// In memory, so the text must be short.
int64_t count_tokens(const text::Dataset& dataset, const text::Tokenizer& tokenizer) {
  const text::MendingFile file = text::open_stored_text(home_path(), dataset);
  std::string stored(static_cast<size_t>(file.size()), '\0');
  file.read_at(0, stored.data(), stored.size());
  if (!tokenizer.end_token()) text::marks_to_blank_lines(stored);
  int64_t count = 0;
  for (std::string_view rest = stored;; ++count) {
    const size_t mark = text::find_mark(rest);
    count += std::ssize(tokenizer.encode(rest.substr(0, mark)));
    if (mark == rest.size()) return count;
    rest.remove_prefix(mark + 1);
  }
}

// A form asks again every few seconds, and loading a tokenizer is slow.
int64_t remembered_count(const text::Dataset& dataset, const text::Tokenizer& tokenizer) {
  static std::mutex mutex;
  static std::map<std::string, int64_t> counts;
  const std::string key = dataset.digest + tokenizer.digest();
  const std::lock_guard lock(mutex);
  if (const auto found = counts.find(key); found != counts.end()) return found->second;
  if (counts.size() == kMostCountsKept) counts.clear();
  const int64_t count = count_tokens(dataset, tokenizer);
  return counts[key] = count;
}

int64_t tokens_of(const Request& request, const std::string& field, const std::optional<std::string>& id) {
  if (!id) return kEnoughTokens;
  const text::Dataset dataset = named_dataset(field, *id);
  if (is_ample(dataset, request)) return kEnoughTokens;
  const std::optional<text::Tokenizer> tokenizer = stored_tokenizer(request);
  if (!tokenizer) return kEnoughTokens;
  return tokenizer->is_byte() ? dataset.bytes : remembered_count(dataset, *tokenizer);
}

// The launch validates on the text's own split, unless the request says otherwise.
std::optional<std::string> validation_id(const Request& request) {
  if (request.validation_dataset || !request.dataset) return request.validation_dataset;
  if (request.validation_fraction != Request().validation_fraction) return {};
  const std::string split = named_dataset("dataset", *request.dataset).reading.validation_id;
  return split.empty() ? std::nullopt : std::optional(split);
}

}  // namespace

std::optional<Message> text_objection(const Request& request) try {
  if (!request.dataset && !request.validation_dataset) return {};
  const std::optional<std::string> validation = validation_id(request);
  // Making a schedule fails where a text is too short.
  const Schedule schedule(
      request, tokens_of(request, "dataset", request.dataset),
      validation ? std::optional(tokens_of(request, "validation_dataset", validation)) : std::nullopt);
  return {};
} catch (const Error& error) {
  return error.message();
}

}  // namespace spikefit::jobs
