#include "capacity/policy.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/spelling.h"
#include "capacity/disk.h"
#include "capacity/remedies.h"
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
  Footprint size = footprint(spec_of(query));
  if (query.ranks > 1) {
    const double mb = query.request.device == Device::cuda ? kNcclBuffersMb : kMpiBuffersMb;
    size.breakdown.push_back({"communication", mb});
    size.activation_mb += mb;
    size.planned_mb += mb;
  }
  return size;
}

// The policy's reserve holds one CUDA context. Each further rank on the card has a context of its own.
double reserve_mb(const CapacityQuery& query, double total_mb) {
  const int64_t more_contexts = query.request.device == Device::cuda ? query.sharers - 1 : 0;
  return std::max(kLeastReserveMb, kReserveShare * total_mb) + static_cast<double>(more_contexts) * kLeastReserveMb;
}

double required_for(const CapacityQuery& query, const Footprint& size, double total_mb) {
  return kHeadroom * (static_cast<double>(query.sharers) * size.planned_mb) + reserve_mb(query, total_mb);
}

std::string whole(double mb) { return with_commas(std::llround(mb)); }

bool is_sparse(const CapacityQuery& query) { return query.request.architecture == Architecture::sparse_event_memory; }

std::optional<Message> why_unchecked(const CapacityQuery& query, const Memory& memory,
                                     const std::optional<Footprint>& size) {
  if (is_sparse(query) && size && memory.amounts && size->planned_mb > memory.amounts->available_mb) {
    return message(
        "sparse_larger_than_free",
        "The capacity check covers dense_chronospike only, so sparse_event_memory is never refused. But its "
        "plan of {planned} MiB is larger than the {free} MiB that is free, so expect it to run out of memory.",
        whole(std::ceil(size->planned_mb)), whole(std::floor(memory.amounts->available_mb)));
  }
  if (is_sparse(query)) {
    return message("sparse_unchecked",
                   "The capacity check covers dense_chronospike only, so sparse_event_memory is never refused.");
  }
  if (!query.vocab_size) {
    return message("vocabulary_unknown",
                   "The vocabulary size of {tokenizer} is not known until that tokenizer is fetched.",
                   query.request.tokenizer);
  }
  if (memory.amounts) return {};
  return memory.reason.value_or(Message());
}

std::vector<Capacity::OtherGpu> other_gpus(const CapacityQuery& query, const Memory& memory,
                                           const std::optional<Footprint>& size) {
  std::vector<Capacity::OtherGpu> others;
  others.reserve(memory.others.size());
  for (const Memory& card : memory.others) {
    others.push_back({.gpu_index = card.gpu_index, .gpu_uuid = card.gpu_uuid.value_or(""), .gpu_name = card.gpu_name});
    if (!card.amounts) continue;
    const auto [available, total] = *card.amounts;
    others.back().available_mb = available;
    if (size && !is_sparse(query)) others.back().fits = required_for(query, *size, total) <= available;
  }
  return others;
}

std::vector<Message> reserve_notes(double reserve, double required, double available) {
  if (reserve > available) {
    return {message("reserve_exceeds_free",
                    "The reserve alone, {reserve} MiB, is more than the {free} MiB that is free, so no smaller request "
                    "would fit.",
                    whole(std::ceil(reserve)), whole(std::floor(available)))};
  }
  if (2 * reserve <= required) return {};
  return {message("reserve_is_most",
                  "Most of the need is the reserve, {reserve} of {required} MiB, which no smaller request avoids.",
                  whole(reserve), whole(required))};
}

void check_ranks(const CapacityQuery& query) {
  const int64_t batch_size = query.request.batch_size;
  if (query.ranks < 1) fail_field("ranks", "too_few_ranks", "ranks must be 1 or more, not {ranks}.", query.ranks);
  if (query.ranks > 1 && query.request.gpu && query.request.gpu != kAnyGpu) {
    fail_field("gpu", "ranks_choose_their_cards",
               "Each rank takes a visible card of its own, so gpu can only be any. Choose the cards with "
               "CUDA_VISIBLE_DEVICES.");
  }
  if (batch_size % query.ranks == 0) return;
  fail_field("batch_size", "ranks_do_not_divide_batch",
             "The ranks share batch_size equally, and {ranks} does not divide {batch_size}.", query.ranks, batch_size);
}

}  // namespace

Spec spec_of(const CapacityQuery& query) {
  return {.request = with_defaults(query.request, *query.request.device),
          .vocab_size = *query.vocab_size,
          .purpose = query.purpose,
          .threads = query.threads,
          .ranks = static_cast<int>(query.ranks)};
}

double required_mb(const CapacityQuery& query, double total_mb) { return required_for(query, plan(query), total_mb); }

Capacity assess(const CapacityQuery& asked, const Memory& memory) {
  check_ranks(asked);
  CapacityQuery query = asked;
  if (memory.hypothetical) query.request.device = Device::cuda;
  const std::optional<Footprint> planned = query.vocab_size ? std::optional(plan(query)) : std::nullopt;

  Capacity report{.device = *query.request.device,
                  .gpu_name = memory.gpu_name,
                  .gpu_uuid = memory.gpu_uuid,
                  .vocab_size = query.vocab_size,
                  .effective_seq_len = query.request.seq_len,
                  .processes = memory.processes,
                  .hypothetical = memory.hypothetical,
                  .ranks = query.ranks,
                  .reason_message = why_unchecked(query, memory, planned),
                  .other_gpus = other_gpus(query, memory, planned)};
  if (report.reason_message) report.reason = report.reason_message->text;
  if (memory.amounts) {
    report.gpu_index = memory.gpu_index;
    report.available_mb = memory.amounts->available_mb;
    report.total_mb = memory.amounts->total_mb;
  }
  if (!planned) return report;

  const Footprint& size = *planned;
  report.planned_mb = size.planned_mb;
  report.optimizer_mb = size.optimizer_mb;
  report.activation_mb = size.activation_mb;
  report.parameters = size.parameters;
  if (query.purpose == Purpose::training) report.disk_mb = disk_need(query.request, *query.vocab_size, size).most_mb;
  for (const Footprint::Part& part : size.breakdown) report.breakdown.push_back({std::string(part.name), part.mb});
  if (report.reason) return report;

  report.checked = true;
  report.reserve_mb = reserve_mb(query, memory.amounts->total_mb);
  report.required_mb = required_for(query, size, memory.amounts->total_mb);
  report.fits = *report.required_mb <= *report.available_mb;
  report.notes = reserve_notes(*report.reserve_mb, *report.required_mb, *report.available_mb);
  if (report.refused() && query.purpose == Purpose::training)
    report.remedies = find_remedies(query, *memory.amounts, *report.required_mb);
  return report;
}

}  // namespace spikefit
