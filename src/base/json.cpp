#include "base/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace spikefit {
namespace {

// Builds the tree while it checks the limits, so that a document past them is refused as soon as it passes one.
class Builder : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view source, ErrorKind kind) : source_(source), kind_(kind) {}

  Json take_document() { return std::move(values_.back()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t&) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }

  // An object is made at its full size, because one that grows copies all that it holds.
  bool end_object() override {
    const Level level = levels_.back();
    Json::object_t object;
    object.reserve(keys_.size() - level.first_key);
    for (size_t key = level.first_key, value = level.first_value; key < keys_.size(); ++key, ++value) {
      object.emplace_back(std::move(keys_[key]), std::move(values_[value]));
    }
    return leave(std::move(object));
  }

  bool end_array() override {
    const auto first = values_.begin() + static_cast<ptrdiff_t>(levels_.back().first_value);
    return leave(Json::array_t(std::move_iterator(first), std::move_iterator(values_.end())));
  }

  bool key(string_t& name) override {
    const std::span earlier = std::span(keys_).subspan(levels_.back().first_key);
    if (std::ranges::find(earlier, name) != earlier.end()) {
      fail(kind_, "json_repeated_key", "{source} gives \"{key:.80}\" twice.", source_, name);
    }
    if (earlier.size() == kMaxJsonKeys) {
      fail(kind_, "json_too_many_keys", "{source} has an object with over {limit} keys.", source_, kMaxJsonKeys);
    }
    keys_.push_back(name);
    return true;
  }

  bool parse_error(size_t, const std::string&, const nlohmann::detail::exception& error) override {
    const std::string_view what = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
    fail(kind_, "json_invalid", "{source} is not valid JSON: {cause:.200}.", source_, what.substr(what.find(' ') + 1));
  }

 private:
  // An object or array that is still open.
  struct Level {
    size_t first_key, first_value;
  };

  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool enter() {
    if (levels_.size() == kMaxJsonDepth) {
      fail(kind_, "json_too_deep", "{source} is nested past {limit} levels.", source_, kMaxJsonDepth);
    }
    levels_.push_back({keys_.size(), values_.size()});
    return true;
  }

  bool leave(Json finished) {
    keys_.resize(levels_.back().first_key);
    values_.resize(levels_.back().first_value);
    levels_.pop_back();
    return add(std::move(finished));
  }

  std::string_view source_;
  ErrorKind kind_;
  std::vector<Level> levels_;
  std::vector<std::string> keys_;  // Of all the open levels, as are the values.
  std::vector<Json> values_;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view source, ErrorKind kind) {
  // The parser takes a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    fail(kind, "json_nul_byte", "{source} is not valid JSON in UTF-8: it has a NUL byte.", source);
  }
  Builder builder(source, kind);
  Json::sax_parse(text, &builder);
  return builder.take_document();
}

Json read_json(const fs::path& path, ErrorKind kind) {
  return parse_json(read_file(path, kMaxJsonBytes), path.string(), kind);
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace spikefit
