// A plan grows with each size only while it keeps the same number of tracks (model/plan/slices.h). Where that number
// changes, a larger size can need less memory. So a field's values are cut into ranges that each have one number of
// tracks, and each range is searched apart, the highest first.
#include "capacity/remedies.h"

#include <algorithm>
#include <functional>

#include "model/plan/slices.h"
#include "request/request.h"

namespace spikefit {
namespace {

// From this many windows for each thread on, a larger batch never changes the number of tracks.
constexpr int64_t kSettledWindowsPerThread = 5;

struct Range {
  int64_t first = 1;
  int64_t last = 0;
};

// The last number of the range for which `holds` is true. It is true of the first, and once false it stays false.
int64_t last_that(Range range, const std::function<bool(int64_t)>& holds) {
  while (range.first < range.last) {
    const int64_t middle = (range.first + range.last + 1) / 2;
    range = holds(middle) ? Range{middle, range.last} : Range{range.first, middle - 1};
  }
  return range.first;
}

struct Need {
  int64_t multiple = 0;
  double mb = 0;
};

// The last need that is within `free_mb`, from `low`, which is, up to `high`, which is not and may be a rough figure.
// Needs grow almost in a straight line, so interpolating takes fewer plans than halving. Every third guess halves all
// the same, which bounds the work where they do not.
Need last_within(double free_mb, Need low, Need high, const std::function<Need(int64_t)>& need) {
  for (int guesses = 1; high.multiple - low.multiple > 1; ++guesses) {
    const int64_t width = high.multiple - low.multiple;
    const double share = guesses % 3 == 0 ? 0.5 : (free_mb - low.mb) / (high.mb - low.mb);
    const auto step = static_cast<int64_t>(share * static_cast<double>(width));
    const Need tried = need(low.multiple + std::clamp<int64_t>(step, 1, width - 1));
    (tried.mb <= free_mb ? low : high) = tried;
  }
  return low;
}

// The values below a field's own that leave the request valid. They are `stride_` times each number of `multiples_`.
class Search {
 public:
  Search(const Field& field, CapacityQuery query) : field_(field), query_(std::move(query)) {
    Request& request = query_.request;
    auto least = static_cast<int64_t>(field.minimum);
    if (field.name == "d_model") stride_ = request.n_heads;
    if (field.name == "batch_size") {
      stride_ = query_.ranks;
      least = request.micro_batch_size.value_or(least);
    }
    if (field.name == "micro_batch_size" && !request.micro_batch_size) request.micro_batch_size = request.batch_size;
    multiples_ = {(least + stride_ - 1) / stride_, value() / stride_ - 1};
  }

  std::optional<Capacity::Remedy> largest_that_fits(const Memory::Amounts& amounts, double own_mb) {
    const auto need = [&](int64_t multiple) { return Need{multiple, required_mb(with(multiple), amounts.total_mb)}; };
    const std::vector<Range> ranges = ranges_by_tracks();
    for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
      const Need least = need(range->first);
      if (least.mb > amounts.available_mb) continue;
      const Need best = last_within(amounts.available_mb, least, {range->last + 1, own_mb}, need);
      return Capacity::Remedy{std::string(field_.name), best.multiple * stride_, best.mb};
    }
    return {};
  }

 private:
  int64_t& value() {
    const auto* plain = std::get_if<int64_t Request::*>(&field_.member);
    return plain != nullptr ? query_.request.**plain : *query_.request.micro_batch_size;
  }

  const CapacityQuery& with(int64_t multiple) {
    value() = multiple * stride_;
    return query_;
  }

  // Tracks end for good as the model grows. They come and go as a small batch grows, because it must keep them busy.
  int64_t last_unsettled_multiple() const {
    if (field_.name != "batch_size" && field_.name != "micro_batch_size") return 0;
    Spec busy = spec_of(query_);
    busy.request.micro_batch_size = busy.request.batch_size = query_.threads * query_.ranks;
    return tracks_of(busy) > 1 ? kSettledWindowsPerThread * query_.threads : 0;
  }

  std::vector<Range> ranges_by_tracks() {
    const int64_t unsettled = last_unsettled_multiple();
    const auto tracks_at = [&](int64_t multiple) { return tracks_of(spec_of(with(multiple))); };
    std::vector<Range> ranges;
    for (int64_t first = multiples_.first; first <= multiples_.last; first = ranges.back().last + 1) {
      const int64_t tracks = tracks_at(first);
      const auto same = [&](int64_t multiple) { return tracks_at(multiple) == tracks; };
      int64_t last = first;
      while (last < std::min(unsettled, multiples_.last) && same(last + 1)) ++last;
      if (last >= unsettled) last = same(multiples_.last) ? multiples_.last : last_that({last, multiples_.last}, same);
      ranges.push_back({first, last});
    }
    return ranges;
  }

  const Field& field_;
  CapacityQuery query_;
  int64_t stride_ = 1;
  Range multiples_;
};

}  // namespace

std::vector<Capacity::Remedy> find_remedies(const CapacityQuery& query, const Memory::Amounts& amounts, double own_mb) {
  std::vector<Capacity::Remedy> found;
  for (const Field& field : request_fields()) {
    if (!field.size || (field.inherited && query.request.base_model_id)) continue;
    if (auto remedy = Search(field, query).largest_that_fits(amounts, own_mb)) found.push_back(std::move(*remedy));
  }
  // This puts micro_batch_size first, as it leaves the result alone. Then come the batch's sizes, then the model's.
  std::ranges::reverse(found);
  return found;
}

}  // namespace spikefit
