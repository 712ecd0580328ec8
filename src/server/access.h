#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "server/http.h"

namespace spikefit::server {

// The token that every call needs. docs/deployment.md gives the rule.
class Access {
 public:
  // Takes SPIKEFIT_TOKEN, or else the token in this file, which is made if it is missing.
  explicit Access(const std::filesystem::path& token_file);

  // Throws an HttpError of 401 unless the call has the token.
  void check(const Call& call) const;
  // A sentence that says where the token is, without the token.
  Message whereabouts() const;
  // The address of the page, with the token. It must not reach a log.
  std::string link(const std::string& url) const;

  // Lets a client on this host make sure, before it sends the token from the file, that this server has that token
  // already. It is an HMAC of the challenge, this host's name and the address that the call came to, so a program on
  // another port or host cannot pass it on as its own. There is none under SPIKEFIT_TOKEN, which may be short enough
  // to guess from a proof.
  std::optional<std::string> proof(const Call& call, const std::string& challenge) const;

 private:
  std::filesystem::path token_file_;  // Empty under SPIKEFIT_TOKEN.
  std::string token_;
};

}  // namespace spikefit::server
