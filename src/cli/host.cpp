// serve, devices and clean.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/local.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "server/serve.h"

namespace spikefit::cli {
namespace {

int run_serve(const Arguments& arguments) {
  const ServeOptions usual;
  serve({arguments.get("--host").value_or(usual.host),
         static_cast<int>(arguments.whole_number("--port", 0, 65535).value_or(usual.port))});
  return kDone;
}

std::string size(const Json& mb) { return mb.is_null() ? "-" : mebibytes(mb); }

std::string holders(const Json& card) {
  std::string text = card["reason"].is_string() ? cell(card["reason"]) : "";
  for (const Json& process : card["processes"]) {
    text += fmt::format("{}{} (pid {}, {})", text.empty() ? "" : ", ", cell(process["name"]), cell(process["pid"]),
                        size(process["used_mb"]));
  }
  return text;
}

std::string device_table(const Json& found) {
  const bool on_cpu = found["default_device"] == "cpu";
  std::vector<Row> rows = {{"", "DEVICE", "NAME", "FREE", "TOTAL", "UUID", "HELD BY"}};
  bool any_selected = false;
  for (const Json& card : found["devices"]) {
    const bool selected = card["selected"];
    any_selected |= selected;
    rows.push_back({selected ? "*" : "", "GPU " + cell(card["gpu_index"]), cell(card["gpu_name"]),
                    size(card["available_mb"]), size(card["total_mb"]), cell(card["gpu_uuid"]), holders(card)});
  }
  const Json& host = found["host"];
  rows.push_back({"", "CPU", cell(host["threads"]) + " threads", size(host["available_mb"]), size(host["total_mb"])});
  std::string text = table(std::move(rows)) + '\n';
  if (any_selected) text += "* A job on cuda would use this card.\n";
  if (!found["gpu_found"]) {
    text += "No GPU was found.\n";
  } else if (found["reason"].is_string()) {
    text += inert(cell(found["reason"])) + '\n';
  }
  return text + fmt::format("The default device is {}.\n", on_cpu ? "cpu" : "cuda");
}

int run_devices(const Arguments& arguments) { return answer(arguments, api::devices(), device_table); }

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
  return {
      {"serve", "", "Serve the web page and the HTTP API", 0, 0, address, run_serve},
      {"devices", "", "Show the cards, their free memory, and which would be used", 0, 0, {}, run_devices},
      {"clean", "", "Free the checkpoints, texts and caches that no job or model needs", 0, 0, dry_run, run_clean},
  };
}

}  // namespace spikefit::cli
