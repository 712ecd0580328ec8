#include "text/tokenizers/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/spelling.h"
#include "text/modules/modules.h"
#include "text/store.h"
#include "text/tokenizers/vocabulary.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

std::string setting(const char* variable, const std::string& otherwise = "") {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

bool is_on(const char* variable) {
  const std::string value = lower_case(setting(variable));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

long seconds(const char* variable) {
  const long given = std::strtol(setting(variable).c_str(), nullptr, 10);
  return given > 0 ? std::min(given, 600L) : 10;
}

fs::path path_setting(const char* variable, const fs::path& otherwise) {
  const std::string path = setting(variable, otherwise);
  return path.starts_with("~/") ? setting("HOME") + path.substr(1) : path;
}

fs::path hub_home() { return path_setting("HF_HOME", path_setting("XDG_CACHE_HOME", "~/.cache") / "huggingface"); }

std::string first_line(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) ? std::string(trimmed(read_file(path, 4096))) : "";
}

std::string access_token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const std::string token = setting("HF_TOKEN", setting("HUGGING_FACE_HUB_TOKEN"));
  return token.empty() ? first_line(path_setting("HF_TOKEN_PATH", hub_home() / "token")) : std::string(trimmed(token));
}

bool is_commit(std::string_view text) { return text.size() == 40 && is_hexadecimal(text); }

}  // namespace

HubModel::HubModel(std::string name) : name_(std::move(name)) {
  std::string folder = "models--" + name_;
  if (const size_t slash = folder.find('/'); slash != std::string::npos) folder.replace(slash, 1, "--");
  cache_ = path_setting("HF_HUB_CACHE", path_setting("HUGGINGFACE_HUB_CACHE", hub_home() / "hub")) / folder;
  if (std::string commit = first_line(cache_ / "refs" / "main"); is_commit(commit)) commit_ = std::move(commit);
}

std::string HubModel::file(const std::string& name) {
  if (auto content = cached(name)) return *std::move(content);
  if (auto content = download(name)) return *std::move(content);
  const std::string cause = status_ == 404 ? "the hub has no such model, or the model has no " + name
                                           : "the hub has no such model, or it is private or gated and needs HF_TOKEN";
  throw InvalidRequest("tokenizer",
                       fmt::format("Cannot fetch the tokenizer '{}': {} (HTTP {}).", name_, cause, status_));
}

std::optional<std::string> HubModel::optional_file(const std::string& name) {
  if (auto content = cached(name)) return content;
  if (std::error_code ignored; fs::exists(cache_ / ".no_exist" / commit_ / name, ignored)) return std::nullopt;
  const bool online = asked_hub_;
  try {
    return download(name);
  } catch (const Error& error) {
    if (online || error.kind() != ErrorKind::unavailable) throw;
    return std::nullopt;
  }
}

std::optional<std::string> HubModel::cached(const std::string& name) const {
  const fs::path path = cache_ / "snapshots" / commit_ / name;
  if (std::error_code ignored; commit_.empty() || !fs::exists(path, ignored)) return std::nullopt;
  return read_file(path, kMaxTokenizerBytes);
}

std::optional<std::string> HubModel::download(const std::string& name) {
  if (is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE")) {
    fail_uncoded(ErrorKind::unavailable,
                 "Cannot fetch the tokenizer '{}': it is not cached, and HF_HUB_OFFLINE is set.", name_);
  }
  std::string endpoint = setting("HF_ENDPOINT", "https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const auto ask = [&](bool head, std::string_view revision) {
    const long connect = seconds("HF_HUB_ETAG_TIMEOUT");
    const long stall = seconds("HF_HUB_DOWNLOAD_TIMEOUT");
    HttpModule::Answer answer = module_table<HttpModule>().ask(
        {fmt::format("{}/{}/resolve/{}/{}", endpoint, name_, revision, name), access_token(), head, "X-Repo-Commit",
         std::min(connect, stall), head ? std::min(connect, stall) : stall, kMaxTokenizerBytes});
    status_ = answer.status;
    if (status_ == 200 || status_ == 401 || status_ == 403 || status_ == 404) return answer;
    fail_uncoded(ErrorKind::unavailable, "Cannot fetch the tokenizer '{}': {}. Check the network and HF_ENDPOINT.",
                 name_, status_ == 0 ? printable(answer.failure) : fmt::format("the hub answered HTTP {}", status_));
  };

  if (!asked_hub_) {
    // Mirrors name the commit only in their answer to HEAD. Without one, the files are not cached for other clients.
    const std::string commit = ask(true, "main").header;
    asked_hub_ = true;
    commit_ = is_commit(commit) ? commit : "";
  }
  HttpModule::Answer answer = ask(false, commit_.empty() ? "main" : commit_);
  if (answer.status != 200) return std::nullopt;
  if (!trimmed(answer.body).starts_with('{') || !trimmed(answer.body).ends_with('}')) {
    fail_uncoded(ErrorKind::unavailable,
                 "Cannot fetch the tokenizer '{}': what came for {} is not JSON. Check the network "
                 "and HF_ENDPOINT.",
                 name_, name);
  }
  keep(name, answer.body);
  return std::move(answer.body);
}

void HubModel::keep(const std::string& name, const std::string& content) const try {
  if (commit_.empty()) return;
  make_folder(cache_ / "snapshots" / commit_);
  write_file(cache_ / "snapshots" / commit_ / name, content);
  // Moving `main` would hide the weights that another client has cached.
  make_folder(cache_ / "refs");
  if (!fs::exists(cache_ / "refs" / "main")) write_file(cache_ / "refs" / "main", commit_);
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a shared cache may be read-only.
}

}  // namespace spikefit::text
