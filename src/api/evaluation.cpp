#include "api/evaluation.h"

#include <cmath>
#include <memory>

#include "base/error.h"
#include "jobs/home.h"
#include "jobs/locks.h"
#include "text/datasets/documents.h"
#include "text/datasets/round_trip.h"
#include "text/datasets/stored_text.h"
#include "text/datasets/token_file.h"
#include "text/store.h"
#include "text/utf8.h"
#include "train/evaluation.h"

namespace spikefit::api {
namespace {

// Documents as a dataset. Files and texts are stored in a hidden home of their own, which goes with this object.
class Corpus {
 public:
  explicit Corpus(const Documents& documents) {
    if (!documents.dataset && !documents.texts && documents.files.paths.empty()) {
      fail(ErrorKind::invalid_request, "evaluation_needs_files", "An evaluation needs files to read.");
    }
    lease_ = jobs::lease_home();
    if (documents.dataset) {
      dataset_ = text::find_dataset(home_, *documents.dataset);
      return;
    }
    make_folder(text::datasets_folder(jobs::make_home()));
    home_ = hidden_.emplace(text::datasets_folder(home_) / "evaluation").staging();
    dataset_ = documents.texts ? store(*documents.texts) : store(documents.files);
  }

  std::string summary() const { return text::summary(dataset_).text; }
  text::MendingFile open_text() const { return text::open_stored_text(home_, dataset_); }
  text::TokenFile open_tokens(const text::Tokenizer& tokenizer) const {
    return text::prepare_tokens(home_, dataset_, tokenizer);
  }

  // What is open stays readable. Call this before the long part, so that a killed process leaves nothing behind.
  void release() {
    if (hidden_) remove_tree(hidden_->staging());
    lease_ = Descriptor();
  }

 private:
  text::Dataset store(const Text& files) const {
    const text::ReadOptions options{files.encoding.value_or(""), files.text_field.value_or(""),
                                    files.delimiter.value_or("")};
    return text::add_dataset(home_, files.paths, options, text::Use::validate);
  }

  text::Dataset store(const std::vector<std::string>& texts) const {
    text::DatasetWriter writer(home_, "texts", text::kMaxUploadBytes);
    for (const std::string& each : texts) {
      writer.append(each);
      writer.end_record();
    }
    return writer.commit(text::Use::read);
  }

  fs::path home_ = jobs::home_path();
  Descriptor lease_;
  std::optional<AtomicFolder> hidden_;
  text::Dataset dataset_;
};

void require_utf8(const Documents& documents) {
  for (size_t index = 0; documents.texts && index < documents.texts->size(); ++index) {
    const std::string& each = (*documents.texts)[index];
    if (text::valid_prefix(each) == each.size()) continue;
    fail_field("texts", "text_not_utf8", "texts[{index}] is not valid UTF-8.", index);
  }
}

struct Windowing {
  int64_t seq_len;
  int64_t stride;
};

Windowing windowing_of(const Model::State& model, const EvaluateOptions& options) {
  const Field& field = *find_field("seq_len");
  const int64_t seq_len =
      whole_number(field.name, options.seq_len.value_or(model.stored.folder.config().request.seq_len),
                   std::llround(field.minimum), std::llround(field.maximum));
  return {seq_len, whole_number("stride", options.stride.value_or(seq_len), 1, seq_len)};
}

void add_part(Operations& total, const Operations::Part& part) {
  total.accumulates += part.accumulates;
  total.multiply_accumulates += part.multiply_accumulates;
  total.parts.push_back(part);
}

// Horowitz's figures for 32-bit floats on a 45 nm process, which papers on spiking networks use.
double energy_pj(const Operations& operations) {
  constexpr double kAccumulatePj = 0.9, kMultiplyAccumulatePj = 4.6;
  return kAccumulatePj * operations.accumulates + kMultiplyAccumulatePj * operations.multiply_accumulates;
}

void add_activity(Evaluation& evaluation, const Activity& activity) {
  for (const auto& [name, rate] : activity.layers) evaluation.layers.push_back({name, rate});
  if (!activity.layers.empty()) evaluation.synaptic_operations_per_token = activity.synaptic_operations_per_token;
  Evaluation::Twin& twin = evaluation.non_spiking_twin;
  for (const Activity::Part& part : activity.parts) {
    add_part(evaluation.operations_per_token, {part.name, part.accumulates, part.multiply_accumulates});
    add_part(twin.operations_per_token, {part.name, 0, part.twin_multiply_accumulates});
  }
  evaluation.energy_pj_per_token = energy_pj(evaluation.operations_per_token);
  twin.energy_pj_per_token = energy_pj(twin.operations_per_token);
}

std::optional<double> word_perplexity(double summed_loss, int64_t words) {
  if (words == 0) return std::nullopt;
  const double perplexity = std::exp(summed_loss / static_cast<double>(words));
  return std::isfinite(perplexity) ? std::optional(perplexity) : std::nullopt;
}

}  // namespace

Evaluation evaluate_documents(const Model::State& model, const Documents& documents, const EvaluateOptions& options) {
  const auto [seq_len, stride] = windowing_of(model, options);
  require_utf8(documents);
  Corpus corpus(documents);
  const text::MendingFile stored = corpus.open_text();
  const text::TokenFile tokens = corpus.open_tokens(model.tokenizer);
  corpus.release();
  require_two_tokens(tokens.view.count);
  const WindowScores scores =
      evaluate_windows(*admit_engine(model, Purpose::evaluation, seq_len, options.precision), tokens.view, stride);

  const auto bytes = text::bytes_given_back(stored, model.tokenizer, tokens.view, 1, scores.tokens);
  const int64_t words = text::count_words(stored);
  Evaluation evaluation{.loss = scores.loss,
                        .perplexity = std::exp(scores.loss),
                        .bits_per_byte = text::bits_per_byte(scores.loss, scores.tokens, bytes),
                        .tokens = scores.tokens,
                        .seq_len = seq_len,
                        .text_summary = corpus.summary(),
                        .stride = stride,
                        .precision = options.precision,
                        .unknown_token_share = tokens.unknown_share(),
                        .words = words,
                        .word_perplexity = word_perplexity(scores.loss * static_cast<double>(scores.tokens), words)};
  add_activity(evaluation, scores.activity);
  return evaluation;
}

ScoreList score_documents(const Model::State& model, const Documents& documents, const EvaluateOptions& options,
                          bool by_line) {
  const auto [seq_len, stride] = windowing_of(model, options);
  require_utf8(documents);
  if (documents.texts && by_line) {
    fail_field("lines", "lines_of_texts", "lines is for a dataset. Give each line as one of the texts.");
  }
  ScoreList list{.seq_len = seq_len, .stride = stride};
  std::optional<Corpus> corpus;
  std::optional<text::MendingFile> stored;
  if (!documents.texts) {
    stored = corpus.emplace(documents).open_text();
    list.text_summary = corpus->summary();
    corpus->release();
  }

  const std::unique_ptr<Engine> engine = admit_engine(model, Purpose::evaluation, seq_len, options.precision);
  DocumentScorer scorer(*engine, stride);
  const auto add = [&](std::string_view document) { scorer.add(model.tokenizer.encode(document)); };
  if (stored) {
    (by_line ? text::for_each_line : text::for_each_document)(*stored, add);
  } else {
    for (const std::string& each : *documents.texts) add(each);
  }
  for (const auto& [log_likelihood, tokens] : scorer.finish()) list.scores.push_back({log_likelihood, tokens});
  return list;
}

}  // namespace spikefit::api

namespace spikefit {

Evaluation Model::evaluate(const Text& text, std::optional<int64_t> seq_len) const {
  return evaluate(text, EvaluateOptions{.seq_len = seq_len});
}

Evaluation Model::evaluate(const Text& text, const EvaluateOptions& options) const {
  return api::evaluate_documents(*state_, {.files = text}, options);
}

Evaluation Model::evaluate_texts(const std::vector<std::string>& texts, const EvaluateOptions& options) const {
  return api::evaluate_documents(*state_, {.texts = texts}, options);
}

std::vector<Score> Model::score(const std::vector<std::string>& texts, const EvaluateOptions& options) const {
  return api::score_documents(*state_, {.texts = texts}, options, false).scores;
}

std::vector<Score> Model::score_files(const Text& text, const EvaluateOptions& options, bool by_line) const {
  return api::score_documents(*state_, {.files = text}, options, by_line).scores;
}

}  // namespace spikefit
