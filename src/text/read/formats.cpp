#include "text/read/formats.h"

#include <algorithm>
#include <optional>

#include "base/spelling.h"

namespace spikefit::text {
namespace {

using namespace std::string_view_literals;

// What the first bytes show a file to be, if that is not text.
std::optional<Message> binary_kind(std::string_view head) {
  const auto has = [&](std::string_view bytes) { return head.starts_with(bytes); };
  if (has("%PDF-")) return message("a_pdf", "a PDF");
  if (has("{\\rtf")) return message("an_rtf_document", "an RTF document");
  if (has("%!PS")) return message("a_postscript_document", "a PostScript document");
  if (has("\xD0\xCF\x11\xE0")) return message("an_office_document", "an Office document");
  if (has("\x89PNG")) return message("a_png_image", "a PNG image");
  if (has("\xFF\xD8\xFF")) return message("a_jpeg_image", "a JPEG image");
  if (has("GIF89a")) return message("a_gif_image", "a GIF image");
  if (has("\177ELF")) return message("a_program", "a program");
  if (has("SQLite format 3\0"sv)) return message("an_sqlite_database", "an SQLite database");
  if (has("7z\xBC\xAF")) return message("a_7z_archive", "a 7z archive");
  if (has("Rar!\x1A")) return message("a_rar_archive", "a RAR archive");
  if (has("version https://git-lfs")) return message("a_git_lfs_pointer", "a Git LFS pointer");
  return std::nullopt;
}

struct Signature {
  size_t offset;
  std::string_view bytes;
  Format format;
};

// Each holds a byte that text does not.
constexpr Signature kSignatures[] = {
    {0, "\x1F\x8B", Format::compressed},     {0, "\x28\xB5\x2F\xFD", Format::compressed},
    {1, "\x2A\x4D\x18", Format::compressed}, {0, "\xFD\x37zXZ\0"sv, Format::compressed},
    {0, "PK\3\4", Format::archive},          {0, "PK\5\6", Format::archive},
    {257, "ustar\0"sv, Format::archive},     {257, "ustar  \0"sv, Format::archive},
    {0, "PAR1\x15", Format::parquet},        {0, "ARROW1\0"sv, Format::arrow},
    {0, "\xFF\xFF\xFF\xFF", Format::arrow},
};

constexpr std::pair<std::string_view, Format> kEndings[] = {
    {"", Format::unnamed},       {".jsonl", Format::json},  {".ndjson", Format::json},    {".json", Format::json},
    {".csv", Format::csv},       {".tsv", Format::tsv},     {".tab", Format::tsv},        {".parquet", Format::parquet},
    {".tar", Format::archive},   {".zip", Format::archive}, {".jsonlines", Format::json}, {".arrow", Format::arrow},
    {".feather", Format::arrow},
};

constexpr std::string_view kCompressedEndings[] = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"};

std::string ending_of(const std::string& name) { return lower_case(fs::path(name).extension().native()); }

bool has_compressed_ending(const std::string& name) {
  return std::ranges::count(kCompressedEndings, ending_of(name)) > 0;
}

// Without what numbers a part of a larger file: "a.jsonl" for "a.jsonl.00", "a.jsonl.part1", "a.jsonl.aa" and
// "a.jsonl-00000-of-00002".
std::string without_part_number(const std::string& given) {
  std::string name = lower_case(fs::path(given).filename().native());
  for (const auto& [ending, format] : kEndings) {
    const size_t at = ending.empty() ? std::string::npos : name.rfind(ending);
    if (at == std::string::npos) continue;
    const std::string_view rest = std::string_view(name).substr(at + ending.size());
    const bool numbered = rest.find_first_of("0123456789") != std::string_view::npos &&
                          rest.find_first_not_of("0123456789.-_ofpart") == std::string_view::npos;
    const bool lettered = rest.size() == 3 && rest.starts_with(".a");
    if (numbered || lettered) return name.substr(0, at + ending.size());
  }
  return name;
}

// Browsers undo gzip as they download, and keep the name. So the name inside counts even if the file is not packed.
std::string telling_ending(const std::string& name) { return ending_of(without_part_number(name_inside(name))); }

Format format_by_name(const std::string& name) {
  const std::string ending = telling_ending(name);
  const auto* known = std::ranges::find(kEndings, ending, &std::pair<std::string_view, Format>::first);
  if (known != std::end(kEndings)) return known->second;
  // As in "part.00", and in "a.jsonl.txt", which Notepad makes of "a.jsonl".
  const bool is_number = ending.find_first_not_of(".0123456789") == std::string::npos;
  return is_number || ending_of(fs::path(name).stem()).starts_with(".json") ? Format::unnamed : Format::plain;
}

}  // namespace

Format format_of(const Source& source) {
  const std::string head = source.head(512);
  const auto has = [&](size_t at, std::string_view bytes) {
    return at <= head.size() && std::string_view(head).substr(at).starts_with(bytes);
  };
  if (const std::optional<Message> kind = binary_kind(head)) refuse_binary(source, *kind);
  if (ending_of(source.name) == ".pdf") refuse_binary(source, message("a_pdf", "a PDF"));
  for (const Signature& signature : kSignatures) {
    if (has(signature.offset, signature.bytes)) return signature.format;
  }
  if (has(0, "BZh") && (has(4, "1AY&SY") || has(4, "\x17rE8P"))) return Format::compressed;
  if (has_compressed_ending(source.name) && head.size() < 10) {
    source.refuse("header_cut_off", "{file} is cut off: it has no whole header.");
  }
  return format_by_name(source.name);
}

std::string name_inside(const std::string& name) {
  if (has_compressed_ending(name)) return fs::path(name).replace_extension();
  return ending_of(name) == ".tgz" ? fs::path(name).replace_extension(".tar").native() : name;
}

bool holds_records(const std::string& name) {
  const Format format = format_by_name(name);
  return format != Format::plain && format != Format::unnamed && format != Format::archive;
}

bool is_named_json_lines(const std::string& name) {
  return format_by_name(name) == Format::json && telling_ending(name) != ".json";
}

bool marks_office_file(std::string_view entry) { return entry == "[Content_Types].xml" || entry == "mimetype"; }

void refuse_binary(const Source& source, const Message& what) {
  source.refuse("not_text", "{file} is {what}, not text. Convert it to plain text or CSV, or leave it out.", what);
}

}  // namespace spikefit::text
