#include "base/json.h"

#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace spikefit {
namespace {

// Checks the limits in a first pass that builds no tree, so that a document past them takes little time or memory.
class Checker : public nlohmann::json_sax<Json> {
 public:
  Checker(std::string_view source, ErrorKind kind) : source_(source), kind_(kind) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    auto& keys = levels_.back();
    if (!keys.insert(name).second)
      fail(kind_, "json_repeated_key", "{source} gives \"{key:.80}\" twice.", source_, name);
    if (keys.size() > kMaxJsonKeys) {
      fail(kind_, "json_too_many_keys", "{source} has an object with over {limit} keys.", source_, kMaxJsonKeys);
    }
    return true;
  }

  bool parse_error(size_t, const std::string&, const nlohmann::detail::exception& error) override {
    const std::string_view what = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
    fail(kind_, "json_invalid", "{source} is not valid JSON: {cause:.200}.", source_, what.substr(what.find(' ') + 1));
  }

 private:
  bool enter() {
    if (levels_.size() == kMaxJsonDepth) {
      fail(kind_, "json_too_deep", "{source} is nested past {limit} levels.", source_, kMaxJsonDepth);
    }
    levels_.emplace_back();
    return true;
  }

  bool leave() {
    levels_.pop_back();
    return true;
  }

  std::string_view source_;
  ErrorKind kind_;
  std::vector<std::set<std::string>> levels_;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view source, ErrorKind kind) {
  // The parser takes a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    fail(kind, "json_nul_byte", "{source} is not valid JSON in UTF-8: it has a NUL byte.", source);
  }
  Checker checker(source, kind);
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

Json read_json(const fs::path& path, ErrorKind kind) {
  return parse_json(read_file(path, kMaxJsonBytes), path.string(), kind);
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace spikefit
