#include "server/access.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/spelling.h"
#include "server/peer.h"

namespace spikefit::server {
namespace {

constexpr size_t kMaxTokenBytes = 4096;

std::string stored_token(const fs::path& path) {
  if (!fs::exists(path)) {
    // link() does not replace, so two servers that start at once agree on one token.
    const fs::path draft = path.string() + "." + random_hex(8);
    write_file(draft, random_hex(32) + "\n", 0600);
    if (::link(draft.c_str(), path.c_str()) != 0 && errno != EEXIST) fs::rename(draft, path);
    fs::remove(draft);
  }
  const std::string text = read_file(path, kMaxTokenBytes);
  return text.substr(0, text.find_last_not_of(" \r\n") + 1);
}

// The HTTP library decodes % in a header, so such a token could never match.
void require_usable(const std::string& token, const std::string& source) {
  const auto is_plain = [](unsigned char letter) { return letter > ' ' && letter <= '~' && letter != '%'; };
  if (!token.empty() && token.size() <= kMaxTokenBytes && std::ranges::all_of(token, is_plain)) return;
  fail_uncoded(ErrorKind::invalid_request, "{} must hold a token of 1 to {} visible ASCII characters other than %.",
               source, with_commas(kMaxTokenBytes));
}

// "localhost:8750", "127.0.0.1" or "[::1]:8750".
bool is_loopback_host(std::string host) {
  const size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string::npos && host[colon] == ':') host.resize(colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return host == "localhost" || host == "localhost." || is_loopback_address(host);
}

}  // namespace

Access::Access(const fs::path& token_file) {
  const char* given = std::getenv("SPIKEFIT_TOKEN");
  if (given == nullptr) token_file_ = token_file;
  const std::string token = given != nullptr ? given : stored_token(token_file);
  require_usable(token, given != nullptr ? "SPIKEFIT_TOKEN" : token_file.string());
  token_digest_ = sha256(token);
}

// Digests are compared, so the time taken says nothing about the token.
bool Access::has_token(const Call& call) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = call.header("authorization");
  if (!lower_case(given).starts_with(kScheme)) return false;
  return sha256(given.substr(std::min(given.find_first_not_of(' ', kScheme.size()), given.size()))) == token_digest_;
}

void Access::check(const Call& call) const {
  if (has_token(call)) return;
  const bool is_forwarded = call.headers.contains("forwarded") || call.headers.contains("x-forwarded-for");
  if (token_file_.empty() || is_forwarded || peer_owner(call.socket) != ::geteuid()) {
    throw HttpError(401,
                    call.headers.contains("authorization")
                        ? "The token is wrong."
                        : "This call needs the server's token, as the header \"Authorization: Bearer TOKEN\".",
                    {{"WWW-Authenticate", "Bearer"}});
  }
  // The owner's browser also runs other sites' scripts, which can aim at this port or point a name at it.
  const std::string host = lower_case(call.header("host"));
  if (call.headers.contains("host") && !is_loopback_host(host)) {
    throw HttpError(403, fmt::format("The Host {:.100?} is not a loopback name, so the call needs the token.", host));
  }
  const std::string origin = lower_case(call.header("origin"));
  if (call.headers.contains("origin") && origin != "http://" + host) {
    throw HttpError(403, fmt::format("The Origin {:.100?} is not this server's, so the call needs the token.", origin));
  }
}

std::string Access::advice() const {
  if (token_file_.empty()) return "Every client needs the token in SPIKEFIT_TOKEN.";
  return fmt::format("Other users and remote clients need the token in {}.", token_file_.string());
}

}  // namespace spikefit::server
