#include "text/store.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"

namespace spikefit::text {
namespace {

template <typename Value>
const Value& value_of(const Record::Values& values, const std::string& key, const fs::path& path) {
  const auto found = values.find(key);
  const Value* value = found == values.end() ? nullptr : std::get_if<Value>(&found->second);
  if (value == nullptr) {
    fail(ErrorKind::damaged, "record_lacks_key", "{path} is damaged: it lacks {key}.", path.string(), key);
  }
  return *value;
}

}  // namespace

std::optional<Record> Record::read(const fs::path& path) {
  if (std::error_code ignored; !fs::exists(path, ignored)) return std::nullopt;
  Record record;
  record.path_ = path;
  const Json object = read_json(path);
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) record.values_[key] = value.get<std::string>();
    if (value.is_number_integer()) record.values_[key] = value.get<int64_t>();
  }
  check_format_version(record.number("format_version"), kFormatVersion, path);
  return record;
}

void Record::write(const fs::path& path, const Values& values) {
  Json object = {{"format_version", kFormatVersion}};
  for (const auto& entry : values) std::visit([&](const auto& value) { object[entry.first] = value; }, entry.second);
  make_folder(path.parent_path());
  write_file(path, dump_json(object, 2) + "\n");
}

int64_t Record::number(const std::string& key) const { return value_of<int64_t>(values_, key, path_); }

const std::string& Record::string(const std::string& key) const { return value_of<std::string>(values_, key, path_); }

bool can_be_replaced(const Error& error) {
  return (error.kind() == ErrorKind::damaged || error.kind() == ErrorKind::too_large) &&
         error.message().code != "newer_format";
}

std::optional<std::string> declared_separator(std::string_view config, std::string_view label) {
  // These files can list thousands of tokens, past parse_json's limits, so all else is dropped as it is read.
  const Json roles = Json::parse(
      config,
      [](int depth, Json::parse_event_t event, const Json& key) {
        if (event != Json::parse_event_t::key) return depth <= 2;
        return depth == 1 ? key == "eos_token" || key == "sep_token" : key == "content";
      },
      false);
  if (!roles.is_object()) fail(ErrorKind::invalid_request, "not_a_json_object", "{file} is not a JSON object.", label);
  for (const char* role : {"eos_token", "sep_token"}) {
    const Json entry = roles.value(role, Json());
    const Json token = entry.is_object() ? entry.value("content", Json()) : entry;
    if (token.is_string()) return token.get<std::string>();
  }
  return std::nullopt;
}

std::string separator_config(std::string_view token) { return dump_json({{"eos_token", token}}) + "\n"; }

bool is_hexadecimal(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace spikefit::text
