// serve, devices, disk and clean.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/local.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "server/serve.h"

namespace spikefit::cli {
namespace {

constexpr int kCardBarWidth = 30;

int run_serve(const Arguments& arguments) {
  const ServeOptions usual;
  serve({arguments.get("--host").value_or(usual.host),
         static_cast<int>(arguments.whole_number("--port", 0, 65535).value_or(usual.port))});
  return kDone;
}

std::string size(const Json& mb) { return mb.is_null() ? "-" : mebibytes(mb); }

std::string holders_of_card(const Json& card) {
  std::string text = card["reason"].is_string() ? cell(card["reason"]) : "";
  for (const Json& process : card["processes"]) {
    std::string name = cell(process.value("job_id", process["name"]));
    if (process.contains("owner")) name += " of " + cell(process["owner"]);
    text += fmt::format("{}{} (pid {}, {})", text.empty() ? "" : ", ", name, cell(process["pid"]),
                        size(process["used_mb"]));
  }
  return text;
}

std::string device_table(const Json& found) {
  const bool on_cpu = found["default_device"] == "cpu";
  std::vector<Row> rows = {{"", "DEVICE", "NAME", "FREE", "TOTAL", "UUID", "HELD BY"}};
  bool any_selected = false, any_hidden = false;
  for (const Json& card : found["devices"]) {
    const bool selected = card["selected"];
    any_selected |= selected;
    any_hidden |= !card["visible"];
    rows.push_back({selected          ? "*"
                    : card["visible"] ? ""
                                      : "x",
                    "GPU " + cell(card["gpu_index"]), cell(card["gpu_name"]), size(card["available_mb"]),
                    size(card["total_mb"]), cell(card["gpu_uuid"]), holders_of_card(card)});
  }
  const Json& host = found["host"];
  rows.push_back({"", "CPU", cell(host["threads"]) + " threads", size(host["available_mb"]), size(host["total_mb"])});
  std::string text = table(std::move(rows)) + '\n';
  if (any_selected) text += "* A job on cuda would use this card.\n";
  if (any_hidden) text += "x This card is not visible, so --gpu cannot choose it.\n";
  if (!found["gpu_found"]) {
    text += "No GPU was found.\n";
  } else if (found["reason"].is_string()) {
    text += inert(cell(found["reason"])) + '\n';
  }
  return text + fmt::format("The default device is {}.\n", on_cpu ? "cpu" : "cuda");
}

int run_devices(const Arguments& arguments) { return answer(arguments, api::devices(), device_table); }

std::string disk_text(const Json& usage) {
  const auto amount = [](const Json& bytes) { return fmt::format("{:>10}", byte_size(bytes)); };
  const double total = std::max(1.0, usage["total_bytes"].get<double>());
  const auto part = [&](const char* name, const char* key) {
    return Row{name, amount(usage[key]), bar(usage[key].get<double>() / total, kCardBarWidth)};
  };
  std::string text = fmt::format("{} takes {}", inert(cell(usage["home"])), byte_size(usage["total_bytes"]));
  if (!usage["free_bytes"].is_null()) text += fmt::format(", and its disk has {} free", byte_size(usage["free_bytes"]));
  text += ".\n\n" + table({part("checkpoints and logs", "job_bytes"), part("models", "model_bytes"),
                           part("texts and tokens", "text_bytes"), part("tokenizers", "tokenizer_bytes"),
                           part("the store, and all else", "other_bytes")},
                          "  ");
  std::vector<Row> rows;
  for (const Json& item : usage["largest"]) {
    rows.push_back({cell(item["path"]), amount(item["bytes"]), item["name"].is_null() ? "" : cell(item["name"])});
  }
  if (!rows.empty()) text += "\nThe largest:\n" + table(std::move(rows), "  ");
  if (usage["cleanable_bytes"] == 0) return text;
  return text + fmt::format("\n`spikefit clean` would free {}.\n", byte_size(usage["cleanable_bytes"]));
}

int run_disk(const Arguments& arguments) {
  return answer(arguments, api::disk(arguments.whole_number("--limit", 1, 1000).value_or(20)), disk_text);
}

std::string cleanup_text(const Json& freed) {
  std::string text;
  if (freed["dry_run"]) {
    for (const Json& path : freed["paths"]) text += inert(cell(path)) + '\n';
  }
  return text +
         fmt::format("{} {}: {} of checkpoints, {} of text and tokens, and {} left by killed processes.\n{}",
                     freed["dry_run"] ? "Would free" : "Freed", byte_size(freed["freed_bytes"]),
                     byte_size(freed["checkpoint_bytes"]), byte_size(freed["text_bytes"]),
                     byte_size(freed["leftover_bytes"]),
                     freed["busy"] ? "A launch or upload is under way, so only checkpoints were looked at.\n" : "");
}

int run_clean(const Arguments& arguments) {
  return answer(arguments, api::clean(arguments.has("--dry-run")), cleanup_text);
}

}  // namespace

std::vector<Command> host_commands() {
  const ServeOptions usual;
  const std::vector<Flag> address = {
      {"--host", "HOST", fmt::format("The address to listen on (default: {})", usual.host)},
      {"--port", "N", fmt::format("0 picks a free one (default: {})", usual.port)}};
  const std::vector<Flag> dry_run = {{"--dry-run", "", "List what would go, and remove nothing"}};
  const std::vector<Flag> limit = {{"--limit", "N", "List this many of the largest entries (default: 20)"}};
  return {
      {"serve", "", "Serve the web page and the HTTP API", 0, 0, address, run_serve},
      {"devices", "", "Show the cards, their free memory, and which would be used", 0, 0, {}, run_devices},
      {"disk", "", "Show what takes the room in the home folder", 0, 0, limit, run_disk},
      {"clean", "", "Free the checkpoints, texts and caches that no job or model needs", 0, 0, dry_run, run_clean},
  };
}

}  // namespace spikefit::cli
