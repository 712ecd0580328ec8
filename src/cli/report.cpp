#include "cli/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/spelling.h"
#include "capacity/devices.h"
#include "cli/terminal.h"
#include "request/fields.h"

namespace spikefit::cli {
namespace {

constexpr int kBarWidth = 30;

std::string place(const Capacity& report) {
  if (report.hypothetical) return "the imagined card";
  if (report.device == Device::cpu) return "the CPU";
  return report.gpu_index ? fmt::format("GPU {} ({})", *report.gpu_index, inert(report.gpu_name.value_or("unnamed")))
                          : "the GPU";
}

Row sized(const std::string& name, double mb, double scale) {
  return {name, fmt::format("{:>11}", mebibytes(mb)), bar(mb / scale, kBarWidth)};
}

std::string sizes(const Capacity& report) {
  if (!report.planned_mb) return "";
  const double planned = *report.planned_mb;
  std::vector<Row> rows;
  rows.reserve(report.breakdown.size());
  for (const Capacity::Part& part : report.breakdown) rows.push_back(sized("  " + part.name, part.mb, planned));
  rows.insert(rows.begin(), {"planned", fmt::format("{:>11}", mebibytes(planned))});
  if (report.checked) {
    const double scale = std::max(*report.required_mb, *report.available_mb);
    rows.push_back({"headroom", fmt::format("{:>11}", mebibytes(*report.required_mb - planned - *report.reserve_mb))});
    rows.push_back({"reserve", fmt::format("{:>11}", mebibytes(*report.reserve_mb))});
    rows.emplace_back();
    rows.push_back(sized("required", *report.required_mb, scale));
    rows.push_back(sized("free", *report.available_mb, scale));
  } else if (report.available_mb) {
    rows.emplace_back();
    rows.push_back({"free", fmt::format("{:>11}", mebibytes(*report.available_mb))});
  }
  if (report.disk_mb) {
    rows.emplace_back();
    rows.push_back({"on disk, at most", fmt::format("{:>11}", mebibytes(*report.disk_mb))});
  }
  if (report.estimated_seconds) {
    rows.push_back({"time, about", fmt::format("{:>11}", duration(std::max(1.0, *report.estimated_seconds)))});
  }
  return fmt::format("{} parameters, a vocabulary of {}, and windows of {} tokens.\n\n{}",
                     with_commas(report.parameters.value_or(0)), with_commas(report.vocab_size.value_or(0)),
                     with_commas(report.effective_seq_len), table(std::move(rows), "  "));
}

std::string holders(const Capacity& report) {
  std::vector<Row> rows;
  rows.reserve(report.processes.size());
  for (const Capacity::Process& each : report.processes) {
    rows.push_back(
        {fmt::format("pid {}", each.pid), each.name.value_or("-"), each.used_mb ? mebibytes(*each.used_mb) : "-"});
  }
  return rows.empty() ? "" : "\nOn the card now:\n" + table(std::move(rows), "  ");
}

std::string notes(const Capacity& report) {
  std::string text;
  for (const Message& note : report.notes) text += '\n' + inert(note.text) + '\n';
  return text;
}

// Only a run of one process can be sent to a card with --gpu.
bool can_move(const Capacity& report, bool resizable) {
  const auto has_room = [](const Capacity::OtherGpu& card) { return card.fits == true; };
  return resizable && report.ranks == 1 && !report.fits.value_or(false) &&
         std::ranges::any_of(report.other_gpus, has_room);
}

std::string other_cards(const Capacity& report, bool resizable) {
  const bool offers = can_move(report, resizable);
  std::vector<Row> rows;
  for (const Capacity::OtherGpu& card : report.other_gpus) {
    if (offers && card.fits != true) continue;
    const std::string name = card.gpu_index ? std::to_string(*card.gpu_index) : card.gpu_uuid;
    const char* fit = !card.fits ? "unchecked" : *card.fits ? "fits" : "does not fit";
    rows.push_back({(offers ? "--gpu " : "GPU ") + name, card.gpu_name.value_or("-"),
                    card.available_mb ? mebibytes(*card.available_mb) + " free" : "-", offers ? "" : fit});
  }
  if (rows.empty()) return "";
  return (offers ? "\nIt fits unchanged on another card:\n" : "\nThe other cards:\n") + table(std::move(rows), "  ");
}

std::string remedies(const Capacity& report, bool resizable) {
  if (!report.refused()) return "";
  if (!resizable) {
    return report.device == Device::cuda ? "\nFree some memory on the card, or use --device cpu.\n"
                                         : "\nFree some memory.\n";
  }
  if (report.remedies.empty() && can_move(report, resizable)) return "";
  if (*report.reserve_mb > *report.available_mb) return "\nFree some memory.\n";
  if (report.remedies.empty()) return "\nNo one change would make it fit: lower several sizes, or free some memory.\n";
  std::vector<Row> rows;
  rows.reserve(report.remedies.size());
  for (const auto& [field, value, required] : report.remedies) {
    rows.push_back({fmt::format("{} {}", find_field(field)->flag(), value), "needs " + mebibytes(required),
                    field == "micro_batch_size" ? "the same gradient, taken in slices" : ""});
  }
  return "\nAny one of these would fit:\n" + table(std::move(rows), "  ");
}

}  // namespace

std::string verdict(const Capacity& report) {
  if (!report.checked) return fmt::format("Unchecked on {}. {}\n", place(report), inert(report.reason.value_or("")));
  return fmt::format("{} on {}: it needs {}, and {} of {} is free.\n", report.refused() ? "Does not fit" : "Fits",
                     place(report), mebibytes(*report.required_mb), mebibytes(*report.available_mb),
                     mebibytes(*report.total_mb));
}

std::string explain(const Capacity& report, bool resizable) {
  return verdict(report) + sizes(report) + notes(report) + holders(report) + other_cards(report, resizable) +
         remedies(report, resizable);
}

std::function<bool(const Message&)> print_waits() {
  return [last = std::string()](const Message& wait) mutable {
    if (std::exchange(last, wait.text) != wait.text) print(inert(wait.text) + '\n', stderr);
    return true;
  };
}

std::string no_gpu_note(const Request& request) {
  const char* chosen = std::getenv("DEVICE");
  const bool by_default = !request.device && !request.gpu && (chosen == nullptr || *chosen == '\0');
  return by_default && !has_gpu_driver() ? "No GPU was found, so the device is cpu.\n" : "";
}

}  // namespace spikefit::cli
