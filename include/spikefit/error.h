#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace spikefit {

enum class ErrorKind {
  invalid_request,  // The request, or a file that it names, cannot be used.
  does_not_fit,
  not_found,
  conflict,
  too_large,
  out_of_memory,
  cuda_unavailable,
  diverged,
  disk_full,
  damaged,      // A stored file is not what was written.
  unavailable,  // A download, or an optional module, cannot be had.
  io,
  internal,
};

// The enumerator's own name, as a job's `error.kind` shows it.
std::string_view to_string(ErrorKind kind);

// Every failure that spikefit reports. what() is a sentence for the user that names the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// An invalid request, with a sentence for each field at fault.
class InvalidRequest : public Error {
 public:
  using Fields = std::map<std::string, std::string>;

  explicit InvalidRequest(Fields fields);
  InvalidRequest(const std::string& field, const std::string& message) : InvalidRequest(Fields{{field, message}}) {}
  const Fields& fields() const { return fields_; }

 private:
  Fields fields_;
};

}  // namespace spikefit
