#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
  killed,  // A process was ended from outside, or its host restarted.
  internal,
};

// The enumerator's own name, as a job's `error.kind` shows it.
std::string_view to_string(ErrorKind kind);

// A sentence for the user, with what a program needs to recognise it or to say it in another language.
struct Message {
  struct Argument;

  std::string code;  // Names the sentence, and stays the same from one release to the next.
  std::string text;  // The sentence in English.
  std::vector<Argument> arguments;
};

// A value that the sentence mentions. `value.text` shows it as the sentence does. `value.code` is empty, unless the
// value is a sentence of its own, such as the cause of an error.
struct Message::Argument {
  std::string name;
  Message value;
};

// Every failure that spikefit reports. what() is a sentence for the user that names the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, Message message)
      : std::runtime_error(message.text), kind_(kind), message_(std::move(message)) {}
  // An error with no code of its own, for faults in the program rather than in what the user gave.
  Error(ErrorKind kind, const std::string& text) : Error(kind, Message{"other", text, {}}) {}

  ErrorKind kind() const { return kind_; }
  const Message& message() const { return message_; }

 private:
  ErrorKind kind_;
  Message message_;
};

// An invalid request, with a sentence for each field at fault.
class InvalidRequest : public Error {
 public:
  using Fields = std::map<std::string, std::string>;
  using FieldMessages = std::map<std::string, Message>;

  explicit InvalidRequest(FieldMessages messages);
  InvalidRequest(const std::string& field, const Message& message) : InvalidRequest(FieldMessages{{field, message}}) {}
  explicit InvalidRequest(const Fields& fields);
  InvalidRequest(const std::string& field, const std::string& text) : InvalidRequest(Fields{{field, text}}) {}

  const Fields& fields() const { return fields_; }
  // The same sentences, with their codes.
  const FieldMessages& field_messages() const { return messages_; }

 private:
  FieldMessages messages_;
  Fields fields_;
};

}  // namespace spikefit
