#include "text/tokenizers/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "base/limits.h"
#include "base/spelling.h"
#include "text/store.h"
#include "text/tokenizers/other_formats.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using namespace std::chrono_literals;

constexpr int kAttempts = 5;
// The pause before the second attempt, unless the hub asks for another. It doubles each time.
constexpr std::chrono::milliseconds kFirstPause = 250ms;
// A hub that asks for more than this in all gets no further attempt.
constexpr int64_t kMostSecondsWaited = 120;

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

// As Python's os.path.expandvars: $NAME and ${NAME} become the variable's value, if it is set.
std::string with_variables(std::string path) {
  constexpr std::string_view kNameLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  for (size_t at = path.find('$'); at != std::string::npos; at = path.find('$', at)) {
    const size_t brace = path.compare(at + 1, 1, "{") == 0 ? 1 : 0;
    const size_t start = at + 1 + brace;
    const size_t end = std::min(path.find_first_not_of(kNameLetters, start), path.size());
    const char* value = std::getenv(path.substr(start, end - start).c_str());
    if (value == nullptr || (brace == 1 && path.compare(end, 1, "}") != 0)) {
      ++at;
      continue;
    }
    path.replace(at, end + brace - at, value);
    at += std::string_view(value).size();
  }
  return path;
}

fs::path path_setting(const char* variable, const fs::path& otherwise) {
  const std::string path = setting(variable, otherwise);
  return with_variables(path == "~" || path.starts_with("~/") ? setting("HOME") + path.substr(1) : path);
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

bool is_offline() { return is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"); }

// Asks again while the hub is busy or failing, and waits as long as it says.
HttpModule::Answer ask_patiently(const HttpModule::Query& query) {
  int64_t seconds_left = kMostSecondsWaited;
  std::chrono::milliseconds pause = kFirstPause;
  for (int attempt = 1;; ++attempt, pause *= 2) {
    HttpModule::Answer answer = module_table<HttpModule>().ask(query);
    const bool may_pass = answer.status == 408 || answer.status == 429 || answer.status >= 500;
    if (!may_pass || attempt == kAttempts || answer.wait_seconds > seconds_left) return answer;
    const std::chrono::seconds asked(std::max<int64_t>(answer.wait_seconds, 0));
    seconds_left -= asked.count();
    std::this_thread::sleep_for(std::max<std::chrono::milliseconds>(pause, asked));
  }
}

}  // namespace

HubModel::HubModel(std::string name) : name_(std::move(name)) {
  std::string folder = "models--" + name_;
  if (const size_t slash = folder.find('/'); slash != std::string::npos) folder.replace(slash, 1, "--");
  cache_ = path_setting("HF_HUB_CACHE", path_setting("HUGGINGFACE_HUB_CACHE", hub_home() / "hub")) / folder;
  if (std::string commit = first_line(cache_ / "refs" / "main"); is_commit(commit)) commit_ = std::move(commit);
}

std::string HubModel::tokenizer_json() {
  const std::string name(kTokenizerFile);
  if (is_cached(snapshot_path(name))) return read_file(snapshot_path(name), kMaxTokenizerBytes);
  // Mirrors name the commit only in their answer to HEAD.
  commit_.clear();
  if (std::string commit = ask(name, true).commit; is_commit(commit)) commit_ = std::move(commit);
  commit_is_on_hub_ = true;
  if (auto content = download(name)) return *std::move(content);
  for (const std::string_view other : kOtherTokenizerFiles) {
    if (ask(std::string(other), true).status == 200) refuse_other_format(other, fmt::format("{}/{}", name_, other));
  }
  fail_field("tokenizer", "hub_lacks_tokenizer",
             "Cannot fetch the tokenizer '{name}': the hub has no such model, or the model has no tokenizer.json "
             "(HTTP 404).",
             name_);
}

std::optional<std::string> HubModel::optional_file(const std::string& name) {
  if (is_cached(snapshot_path(name))) return read_file(snapshot_path(name), kMaxTokenizerBytes);
  if (is_cached(absence_path(name))) return std::nullopt;
  if (auto content = download(name)) return content;
  // The hub also answers 404 for every file of a commit that it no longer has.
  if (!commit_is_on_hub_ && ask(std::string(kTokenizerFile), true).status == 404) {
    fail(ErrorKind::unavailable, "hub_lacks_commit",
         "Cannot fetch {file} of the tokenizer '{name}': the hub no longer has the commit that is cached. Delete "
         "{path} to fetch the present one.",
         name, name_, (cache_ / "refs" / "main").string());
  }
  commit_is_on_hub_ = true;
  keep(absence_path(name), "");
  return std::nullopt;
}

bool HubModel::is_cached(const fs::path& path) const {
  std::error_code ignored;
  return !commit_.empty() && fs::exists(path, ignored);
}

// The answer's status is 200 or 404.
HttpModule::Answer HubModel::ask(const std::string& name, bool head) const {
  if (const fs::path json = snapshot_path(std::string(kTokenizerFile)); is_offline() && is_cached(json)) {
    fail(ErrorKind::unavailable, "hub_offline_config",
         "Cannot fetch the tokenizer '{name}': its {file}, which names the token between documents, is not cached, and "
         "HF_HUB_OFFLINE is set. To do without that, give the tokenizer as the file {path}.",
         name_, name, json.string());
  }
  if (is_offline()) {
    fail(ErrorKind::unavailable, "hub_offline",
         "Cannot fetch the tokenizer '{name}': it is not cached, and HF_HUB_OFFLINE is set.", name_);
  }
  std::string endpoint = setting("HF_ENDPOINT", "https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const long stall = seconds("HF_HUB_DOWNLOAD_TIMEOUT");
  const long connect = std::min(seconds("HF_HUB_ETAG_TIMEOUT"), stall);
  HttpModule::Answer answer =
      ask_patiently({fmt::format("{}/{}/resolve/{}/{}", endpoint, name_, commit_.empty() ? "main" : commit_, name),
                     access_token(), head, connect, head ? connect : stall, kMaxTokenizerBytes});
  if (answer.status == 200 || answer.status == 404) return answer;
  if (answer.status == 401 || answer.status == 403) {
    fail_field("tokenizer", "hub_denies",
               "Cannot fetch {file} of the tokenizer '{name}': the hub has no such model, or it is private or gated "
               "and needs HF_TOKEN (HTTP {status}).",
               name, name_, answer.status);
  }
  if (answer.wait_seconds > 0) {
    fail(ErrorKind::unavailable, "hub_busy",
         "Cannot fetch {file} of the tokenizer '{name}': the hub answered HTTP {status}. Try again in {seconds} s.",
         name, name_, answer.status, answer.wait_seconds);
  }
  fail(ErrorKind::unavailable, "hub_unreachable",
       "Cannot fetch {file} of the tokenizer '{name}': {cause}. Check the network and HF_ENDPOINT.", name, name_,
       answer.status == 0 ? printable(answer.failure) : fmt::format("HTTP {}", answer.status));
}

std::optional<std::string> HubModel::download(const std::string& name) const {
  HttpModule::Answer answer = ask(name, false);
  if (answer.status == 404) return std::nullopt;
  if (!trimmed(answer.body).starts_with('{') || !trimmed(answer.body).ends_with('}')) {
    fail(ErrorKind::unavailable, "hub_not_json",
         "Cannot fetch the tokenizer '{name}': what came for {file} is not JSON. Check the network and HF_ENDPOINT.",
         name_, name);
  }
  keep(snapshot_path(name), answer.body);
  return std::move(answer.body);
}

void HubModel::keep(const fs::path& path, const std::string& content) const try {
  if (commit_.empty()) return;
  make_folder(path.parent_path());
  write_file(path, content);
  // Moving `main` would hide the weights that another client has cached.
  make_folder(cache_ / "refs");
  if (!fs::exists(cache_ / "refs" / "main")) write_file(cache_ / "refs" / "main", commit_);
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a shared cache may be read-only.
}

}  // namespace spikefit::text
