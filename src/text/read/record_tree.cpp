#include "text/read/record_tree.h"

namespace spikefit::text {
namespace {

constexpr size_t kMaxStringBytes = size_t{2} << 30;

}  // namespace

void RecordTree::clear() {
  nodes_.clear();
  strings_.clear();
  open_.clear();
  skipped_levels_ = 0;
  overflowed_ = false;
}

void RecordTree::add(Kind kind, std::string_view name, std::string_view text) {
  if (skipped_levels_ > 0 || overflowed_) return;
  // The first number of a list, such as an embedding, tells all that matters about the rest.
  if (kind == Kind::other && !open_.empty() && nodes_[open_.back()].kind == Kind::list &&
      nodes_.size() > open_.back() + size_t{1}) {
    return;
  }
  overflowed_ = nodes_.size() == kMaxValues || strings_.size() + name.size() + text.size() > kMaxStringBytes;
  if (overflowed_) return;
  nodes_.push_back({kind, static_cast<uint32_t>(strings_.size()), static_cast<uint32_t>(name.size()),
                    static_cast<uint32_t>(text.size()), static_cast<uint32_t>(nodes_.size() + 1)});
  strings_.append(name).append(text);
}

void RecordTree::open(Kind kind, std::string_view name) {
  const bool too_deep = open_.size() == kMaxDepth;
  add(too_deep ? Kind::other : kind, name);
  if (too_deep || skipped_levels_ > 0 || overflowed_) {
    ++skipped_levels_;
  } else {
    open_.push_back(static_cast<uint32_t>(nodes_.size() - 1));
  }
}

void RecordTree::close() {
  if (skipped_levels_ > 0) {
    --skipped_levels_;
    return;
  }
  nodes_[open_.back()].end = static_cast<uint32_t>(nodes_.size());
  open_.pop_back();
}

}  // namespace spikefit::text
