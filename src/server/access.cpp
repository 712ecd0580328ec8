#include "server/access.h"

#include <fmt/ranges.h>
#include <openssl/hmac.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/spelling.h"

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
  fail(ErrorKind::invalid_request, "token_unusable",
       "{source} must hold a token of 1 to {maximum} visible ASCII characters other than %.", source,
       with_commas(kMaxTokenBytes));
}

// What follows "Bearer" in the call's Authorization header.
std::string token_in(const Call& call) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = call.header("authorization");
  if (!lower_case(given).starts_with(kScheme)) return {};
  return given.substr(std::min(given.find_first_not_of(' ', kScheme.size()), given.size()));
}

}  // namespace

Access::Access(const fs::path& token_file) {
  const char* given = std::getenv("SPIKEFIT_TOKEN");
  if (given == nullptr) token_file_ = token_file;
  token_ = given != nullptr ? given : stored_token(token_file);
  require_usable(token_, given != nullptr ? "SPIKEFIT_TOKEN" : token_file.string());
}

void Access::check(const Call& call) const {
  // Digests are compared, so the time taken says nothing about the token.
  if (sha256(token_in(call)) == sha256(token_)) return;
  throw HttpError(
      401,
      call.headers.contains("authorization")
          ? message("token_wrong", "The token is wrong. {where}", whereabouts())
          : message("token_missing",
                    "This call needs the server's token, as the header \"Authorization: Bearer TOKEN\". {where}",
                    whereabouts()),
      {{"WWW-Authenticate", "Bearer"}});
}

Message Access::whereabouts() const {
  if (token_file_.empty()) return message("token_in_variable", "The token is the server's SPIKEFIT_TOKEN.");
  return message("token_in_file", "The token is in {path} on the server's host.", token_file_.string());
}

std::string Access::link(const std::string& url) const {
  std::string link = url + "/#token=";
  for (const unsigned char letter : token_) {
    link += std::isalnum(letter) != 0 ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return link;
}

std::optional<std::string> Access::proof(const Call& call, const std::string& challenge) const {
  if (token_file_.empty()) return {};
  std::array<char, HOST_NAME_MAX + 1> host_name{};
  ::gethostname(host_name.data(), HOST_NAME_MAX);
  // A server that listens on "::" sees an IPv4 address with this prefix, and its client does not.
  constexpr std::string_view kMapped = "::ffff:";
  const std::string address = call.server.host.substr(call.server.host.starts_with(kMapped) ? kMapped.size() : 0);
  const std::string text = fmt::format("{} {} {} {}", challenge, host_name.data(), address, call.server.port);
  std::array<unsigned char, 32> digest{};
  if (::HMAC(::EVP_sha256(), token_.data(), static_cast<int>(token_.size()),
             reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr) == nullptr) {
    return {};
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace spikefit::server
