#include "capacity/policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "capacity/disk.h"
#include "model/spec.h"
#include "request/request.h"

namespace spikefit {
namespace {

constexpr double kHeadroom = 1.05;
constexpr double kLeastReserveMb = 512;
constexpr double kReserveShare = 0.05;
// Budgets for what these libraries allocate themselves, beside the engine's one allocation.
constexpr double kMpiBuffersMb = 32;
constexpr double kNcclBuffersMb = 512;

Footprint plan(const CapacityQuery& query) {
  const Device device = *query.request.device;
  Footprint size = footprint({.request = with_defaults(query.request, device),
                              .vocab_size = *query.vocab_size,
                              .threads = query.threads,
                              .ranks = static_cast<int>(query.ranks)});
  if (query.ranks > 1) {
    const double mb = device == Device::cuda ? kNcclBuffersMb : kMpiBuffersMb;
    size.breakdown.push_back({"communication", mb});
    size.activation_mb += mb;
    size.planned_mb += mb;
  }
  return size;
}

double required_for(const CapacityQuery& query, const Footprint& size, const Memory::Amounts& amounts) {
  return required_mb(static_cast<double>(query.sharers) * size.planned_mb, amounts.total_mb);
}

// The values below a field's own that leave the request valid: `stride` times `first` to `last`.
struct Candidates {
  int64_t stride = 1;
  int64_t first = 1;
  int64_t last = 0;
};

Candidates smaller_values(const Field& field, const CapacityQuery& query) {
  const Request& request = query.request;
  auto least = static_cast<int64_t>(field.minimum);
  int64_t stride = 1;
  if (field.name == "d_model") stride = request.n_heads;
  if (field.name == "batch_size") {
    stride = query.ranks;
    least = request.micro_batch_size.value_or(least);
  }
  const auto* plain = std::get_if<int64_t Request::*>(&field.member);
  const int64_t own = plain != nullptr ? request.**plain : request.micro_batch_size.value_or(request.batch_size);
  return {stride, (least + stride - 1) / stride, own / stride - 1};
}

// A plan never shrinks as a size grows, so bisection finds the largest value that fits.
std::optional<Capacity::Remedy> remedy(const Field& field, CapacityQuery query, const Memory::Amounts& amounts) {
  auto [stride, first, last] = smaller_values(field, query);
  const auto* plain = std::get_if<int64_t Request::*>(&field.member);
  int64_t& value = plain != nullptr ? query.request.**plain : query.request.micro_batch_size.emplace();
  std::optional<Capacity::Remedy> best;
  while (first <= last) {
    // The smallest goes first, since a field that cannot help is then done with.
    const int64_t tried = best ? (first + last) / 2 : first;
    value = tried * stride;
    const double required = required_for(query, plan(query), amounts);
    if (required <= amounts.available_mb) {
      best = {std::string(field.name), value, required};
      first = tried + 1;
    } else {
      last = tried - 1;
    }
  }
  return best;
}

std::vector<Capacity::Remedy> remedies(const CapacityQuery& query, const Memory::Amounts& amounts) {
  std::vector<Capacity::Remedy> found;
  for (const Field& field : request_fields()) {
    if (!field.size || (field.inherited && query.request.base_model_id)) continue;
    if (auto each = remedy(field, query, amounts)) found.push_back(std::move(*each));
  }
  // The table's order, reversed: micro_batch_size, which leaves the result alone, then the batch, then the model.
  std::ranges::reverse(found);
  return found;
}

std::optional<std::string> why_unchecked(const CapacityQuery& query, const Memory& memory) {
  if (query.request.architecture == Architecture::sparse_event_memory) {
    return "The capacity check covers dense_chronospike only; sparse_event_memory has a separate memory model.";
  }
  if (!query.vocab_size) {
    return fmt::format("The vocabulary size of {} is not known until that tokenizer is fetched.",
                       query.request.tokenizer);
  }
  if (!memory.amounts) return memory.reason;
  return {};
}

void check_ranks(const CapacityQuery& query) {
  const int64_t batch_size = query.request.batch_size;
  if (query.ranks < 1) throw InvalidRequest("ranks", fmt::format("ranks must be 1 or more, not {}.", query.ranks));
  if (batch_size % query.ranks == 0) return;
  throw InvalidRequest("batch_size", fmt::format("The ranks share batch_size equally, and {} does not divide {}.",
                                                 query.ranks, batch_size));
}

}  // namespace

double reserve_mb(double total_mb) { return std::max(kLeastReserveMb, kReserveShare * total_mb); }

double required_mb(double planned_mb, double total_mb) { return kHeadroom * planned_mb + reserve_mb(total_mb); }

Capacity assess(const CapacityQuery& asked, const Memory& memory) {
  check_ranks(asked);
  CapacityQuery query = asked;
  if (memory.hypothetical) query.request.device = Device::cuda;

  Capacity report{.reason = why_unchecked(query, memory),
                  .device = *query.request.device,
                  .gpu_name = memory.gpu_name,
                  .gpu_uuid = memory.gpu_uuid,
                  .vocab_size = query.vocab_size,
                  .effective_seq_len = query.request.seq_len,
                  .processes = memory.processes,
                  .hypothetical = memory.hypothetical,
                  .ranks = query.ranks};
  if (memory.amounts) {
    report.gpu_index = memory.gpu_index;
    report.available_mb = memory.amounts->available_mb;
    report.total_mb = memory.amounts->total_mb;
  }
  if (!query.vocab_size) return report;

  const Footprint size = plan(query);
  report.planned_mb = size.planned_mb;
  report.optimizer_mb = size.optimizer_mb;
  report.activation_mb = size.activation_mb;
  report.parameters = size.parameters;
  report.disk_mb = disk_need(query.request, *query.vocab_size, size).most_mb;
  for (const Footprint::Part& part : size.breakdown) report.breakdown.push_back({std::string(part.name), part.mb});
  if (report.reason) return report;

  report.checked = true;
  report.reserve_mb = reserve_mb(memory.amounts->total_mb);
  report.required_mb = required_for(query, size, *memory.amounts);
  report.fits = *report.required_mb <= *report.available_mb;
  if (report.refused()) report.remedies = remedies(query, *memory.amounts);
  return report;
}

}  // namespace spikefit
