#pragma once

#include <filesystem>
#include <string>

#include "server/http.h"

namespace spikefit::server {

// Who may call the API. docs/deployment.md gives the rule.
class Access {
 public:
  // Takes SPIKEFIT_TOKEN, or else the token in this file, which is made if it is missing.
  explicit Access(const std::filesystem::path& token_file);

  // Throws an HttpError of 401 or 403 unless the call may go ahead.
  void check(const Call& call) const;
  // A sentence that says who needs the token and where it is, without the token.
  std::string advice() const;

 private:
  bool has_token(const Call& call) const;

  std::filesystem::path token_file_;  // Empty when everyone needs SPIKEFIT_TOKEN.
  std::string token_digest_;
};

}  // namespace spikefit::server
