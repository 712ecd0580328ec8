#include "capacity/policy.h"

#include <algorithm>

#include "base/error.h"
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

std::optional<Message> why_unchecked(const CapacityQuery& query, const Memory& memory) {
  if (query.request.architecture == Architecture::sparse_event_memory) {
    return message(
        "sparse_unchecked",
        "The capacity check covers dense_chronospike only; sparse_event_memory has a separate memory model.");
  }
  if (!query.vocab_size) {
    return message("vocabulary_unknown",
                   "The vocabulary size of {tokenizer} is not known until that tokenizer is fetched.",
                   query.request.tokenizer);
  }
  if (memory.amounts) return {};
  return memory.reason.value_or(Message());
}

void check_ranks(const CapacityQuery& query) {
  const int64_t batch_size = query.request.batch_size;
  if (query.ranks < 1) fail_field("ranks", "too_few_ranks", "ranks must be 1 or more, not {ranks}.", query.ranks);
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

  Capacity report{.device = *query.request.device,
                  .gpu_name = memory.gpu_name,
                  .gpu_uuid = memory.gpu_uuid,
                  .vocab_size = query.vocab_size,
                  .effective_seq_len = query.request.seq_len,
                  .processes = memory.processes,
                  .hypothetical = memory.hypothetical,
                  .ranks = query.ranks,
                  .reason_message = why_unchecked(query, memory)};
  if (report.reason_message) report.reason = report.reason_message->text;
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
  if (query.purpose == Purpose::training) report.disk_mb = disk_need(query.request, *query.vocab_size, size).most_mb;
  for (const Footprint::Part& part : size.breakdown) report.breakdown.push_back({std::string(part.name), part.mb});
  if (report.reason) return report;

  report.checked = true;
  report.reserve_mb = reserve_mb(query, memory.amounts->total_mb);
  report.required_mb = required_for(query, size, memory.amounts->total_mb);
  report.fits = *report.required_mb <= *report.available_mb;
  if (report.refused() && query.purpose == Purpose::training)
    report.remedies = find_remedies(query, *memory.amounts, *report.required_mb);
  return report;
}

}  // namespace spikefit
