#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "spikefit/error.h"
#include "spikefit/request.h"

namespace spikefit {

enum class FieldType { integer, number, choice, text, boolean };

// The largest whole number that every JSON reader holds exactly.
inline constexpr int64_t kMaxExact = (int64_t{1} << 53) - 1;

// A named value and its limits: a field of the request, an option or a query parameter. The table of the request's
// fields gives its JSON, flags, help, OpenAPI schema and form.
struct Field {
  template <typename... Types>
  using MemberOf = std::variant<Types Request::*...>;
  using Member = MemberOf<int64_t, double, std::string, Architecture, NeuronType, Precision, Optimizer,
                          std::optional<int64_t>, std::optional<std::string>, std::optional<Device>>;

  std::string_view name;
  Member member;  // For a field of the request only.
  FieldType type;
  std::string_view help;
  double minimum = 0;
  double maximum = std::numeric_limits<double>::max();  // For text, its length in characters.
  bool above_minimum = false;                           // The minimum itself is not valid.
  std::vector<std::string_view> choices;                // In the order of the enumeration.
  std::string_view pattern;                             // A regular expression that text must match.
  Message pattern_help;                                 // What the pattern means: "one line of text".
  std::optional<Message> default_rule;                  // The default in words, where it is not a constant.
  bool nullable = false;                                // null means "not given".
  bool primary = false;                                 // One of the ten that the form shows first.
  bool inherited = false;                               // A run that continues a model must keep that model's value.
  bool size = false;                                    // A smaller value may need less memory.
  bool index = false;  // Text that may be a whole number, and in JSON is then a number.

  // "--d-model" for d_model.
  std::string flag() const;
  // The valid values in words: "a whole number from 8 to 16,384".
  Message valid_values() const;
  bool has_maximum() const { return maximum < std::numeric_limits<double>::max(); }
};

std::span<const Field> request_fields();
// Null for an unknown name.
const Field* find_field(std::string_view name);

std::string_view to_string(Architecture value);
std::string_view to_string(NeuronType value);
std::string_view to_string(Device value);
std::string_view to_string(Precision value);

}  // namespace spikefit
