#include "train/best_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "train/checkpoints.h"

namespace spikefit {
namespace {

constexpr std::string_view kBestPrefix = "best-";
constexpr std::string_view kModelInfix = "-step";
constexpr double kDraftingShare = 0.02;

}  // namespace

BestWeights::BestWeights(fs::path checkpoints, const Attachments& attachments, double free_seconds)
    : folder_(std::move(checkpoints)), attachments_(attachments), free_seconds_(free_seconds) {
  find_saved();
}

void BestWeights::offer(const Engine& engine, const ModelConfig& config) {
  if (!config.validation_loss || *config.validation_loss >= loss_.value_or(INFINITY)) return;
  const double allowed_seconds = std::max(free_seconds_, kDraftingShare * since_start_.seconds());
  if (drafting_seconds_ + last_draft_seconds_ > allowed_seconds) return;
  const Stopwatch drafting;
  make_folder(folder_);
  draft_ = std::make_unique<ModelDraft>(engine, config, folder_ / fmt::format("{}{:09}", kBestPrefix, config.step));
  loss_ = config.validation_loss;
  last_draft_seconds_ = drafting.seconds();
  drafting_seconds_ += last_draft_seconds_;
}

void BestWeights::checkpoint(const Engine& engine, const ModelConfig& config) {
  // The checkpoint makes a draft of the same step needless.
  if (draft_ && draft_->step() != config.step) commit_draft();
  save_checkpoint(engine, config, attachments_, folder_);
  draft_.reset();
  find_saved();
}

ModelFolder BestWeights::saved() {
  if (draft_) commit_draft();
  return ModelFolder(saved_);
}

void BestWeights::commit_draft() {
  const std::unique_ptr<ModelDraft> draft = std::move(draft_);
  // A run that was killed before its next checkpoint may have saved this step already.
  if (fs::exists(draft->path())) discard_checkpoint(draft->path());
  draft->commit(attachments_);
  find_saved();
}

void BestWeights::find_saved() {
  const std::vector<fs::path> weights_only = numbered_folders(folder_, kBestPrefix);
  std::vector<fs::path> all = list_checkpoints(folder_);
  all.insert(all.end(), weights_only.begin(), weights_only.end());
  saved_ = lowest_validation_loss(all).value_or("");
  loss_ = saved_.empty() ? std::nullopt : ModelFolder(saved_).config().validation_loss;
  for (const fs::path& path : weights_only) {
    if (path != saved_) discard_checkpoint(path);
  }
}

fs::path best_model_path(const fs::path& model, int64_t step) {
  return fmt::format("{}{}{}", model.native(), kModelInfix, step);
}

std::vector<fs::path> best_models(const fs::path& model) {
  return numbered_folders(model.parent_path(), model.filename().string().append(kModelInfix));
}

}  // namespace spikefit
