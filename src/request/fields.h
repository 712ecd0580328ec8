#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "spikefit/request.h"

namespace spikefit {

enum class FieldType { integer, number, choice, text };

// One row of the table that gives the request's JSON, flags, help, limits, OpenAPI schema and form.
struct Field {
  template <typename... Types>
  using MemberOf = std::variant<Types Request::*...>;
  using Member = MemberOf<int64_t, double, std::string, Architecture, NeuronType, Precision, std::optional<int64_t>,
                          std::optional<std::string>, std::optional<Device>>;

  std::string_view name;
  Member member;
  FieldType type;
  std::string_view help;
  double minimum = 0;
  double maximum = std::numeric_limits<double>::max();  // For text, its length in characters.
  bool above_minimum = false;                           // The minimum itself is not valid.
  std::vector<std::string_view> choices;                // In the order of the enumeration.
  std::string_view pattern;                             // A regular expression that text must match.
  std::string_view pattern_help;
  std::string_view default_rule;  // In words, where the default is not a constant.
  bool nullable = false;          // null means "not given".
  bool primary = false;           // One of the policy's ten fields.
  bool inherited = false;         // A base model fixes it.
  bool size = false;              // A smaller value may need less memory.

  // "--d-model" for d_model.
  std::string flag() const;
  // "a whole number from 8 to 16,384".
  std::string valid_values() const;
};

std::span<const Field> request_fields();
// Null for an unknown name.
const Field* find_field(std::string_view name);

std::string_view to_string(Architecture value);
std::string_view to_string(NeuronType value);
std::string_view to_string(Device value);
std::string_view to_string(Precision value);

}  // namespace spikefit
