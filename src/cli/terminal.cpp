#include "cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"

namespace spikefit::cli {
namespace {

bool is_control(char32_t character) { return character < 0x20 || (character >= 0x7f && character < 0xa0); }

// The characters that reverse or reorder the text after them, and those that break a line.
bool moves_text(char32_t character) {
  return (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x206f);
}

// Direction marks and spaces of no width, with which two names can look alike. Ordinary prose has them too.
bool is_invisible(char32_t character) {
  return std::u32string_view(U"\u061c\u200b\u200e\u200f\u2060\ufeff\ufff9\ufffa\ufffb").find(character) !=
         std::u32string_view::npos;
}

std::string escaped(std::string_view text, bool prose) {
  // By way of JSON, which replaces bytes that are not UTF-8.
  const std::string valid = Json::parse(dump_json(text));
  std::string safe;
  for (size_t at = 0, length = 0; at < valid.size(); at += length) {
    const auto lead = static_cast<unsigned char>(valid[at]);
    length = std::max(1, std::countl_one(lead));
    char32_t character = length == 1 ? lead : lead & (0x7f >> length);
    for (size_t i = 1; i < length; ++i) character = character << 6 | (valid[at + i] & 0x3f);
    if (is_control(character) && !(prose && (character == '\n' || character == '\t'))) {
      safe += fmt::format("\\x{:02x}", static_cast<uint32_t>(character));
    } else if (moves_text(character) || (!prose && is_invisible(character))) {
      safe += fmt::format("\\u{:04x}", static_cast<uint32_t>(character));
    } else {
      safe.append(valid, at, length);
    }
  }
  return safe;
}

// fmt knows which characters are wide, and shows it by how it pads.
size_t columns_of(const std::string& text) {
  const size_t roomy = 2 * text.size();
  return roomy + text.size() - fmt::formatted_size("{:<{}}", text, roomy);
}

bool has_unicode() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return lower_case(value).find("utf") != std::string::npos;
  }
  return false;
}

void list(const Json& object, const std::string& indent, std::vector<Row>& rows) {
  for (const auto& [key, value] : object.items()) {
    rows.push_back({indent + key, value.is_object() ? "" : cell(value)});
    if (value.is_object()) list(value, indent + "  ", rows);
  }
}

}  // namespace

std::string inert(std::string_view text) { return escaped(text, false); }
std::string inert_lines(std::string_view text) { return escaped(text, true); }

void print(std::string_view text, std::FILE* stream) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!written && stream == stdout) fail_on_file("write", "the output");
}

void print_json(const Json& value) { print(dump_json(value, is_terminal(stdout) ? 2 : -1) + '\n'); }

void warn(std::string_view sentence) { print("spikefit: " + inert(sentence) + '\n', stderr); }

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

int terminal_columns(std::FILE* stream) {
  winsize size{};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string table(std::vector<Row> rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = inert(row[column]);
      widths[column] = std::max(widths[column], columns_of(row[column]));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:<{}}", row[column], widths[column] + 2);
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string listing(const Json& object) {
  std::vector<Row> rows;
  list(object, "", rows);
  return table(std::move(rows));
}

std::string cell(const Json& value) {
  if (value.is_null()) return "-";
  if (value.is_string()) return value;
  return value.is_number_float() ? fmt::format("{:.6g}", value.get<double>()) : dump_json(value);
}

std::string bar(double share, int width) {
  static const bool unicode = has_unicode();
  const int64_t filled = std::llround(std::clamp(share, 0.0, 1.0) * width);
  std::string text;
  for (int at = 0; at < width; ++at) text += at < filled ? (unicode ? "█" : "#") : (unicode ? "·" : ".");
  return text;
}

std::string mebibytes(double mb) {
  return mb < 100 ? fmt::format("{:.1f} MiB", mb) : with_commas(std::llround(mb)) + " MiB";
}

std::string byte_size(int64_t bytes) {
  return bytes < 100'000 ? with_commas(bytes) + " bytes" : mebibytes(static_cast<double>(bytes) / (1 << 20));
}

std::string duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  if (whole < 2 * 86400) return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
  return fmt::format("{} days", whole / 86400);
}

}  // namespace spikefit::cli
