#include "text/read/layout.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "base/spelling.h"
#include "text/read/formats.h"

namespace spikefit::text {
namespace {

using Words = std::span<const std::string_view>;

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kDigits = "0123456789";

constexpr std::string_view kCards[] = {"readme",       "license",     "licence",  "licenses",  "dataset_card",
                                       "dataset-card", "datasetcard", "datacard", "data_card", "datasheet",
                                       "checksums",    "md5sums",     "sha1sums", "sha256sums"};
// A story could have one of these names, so they count in capitals only.
constexpr std::string_view kCardsInCapitals[] = {"README",  "LICENSE",  "LICENCE",      "COPYING",   "NOTICE",
                                                 "AUTHORS", "CITATION", "CONTRIBUTING", "CHANGELOG", "COPYRIGHT"};
constexpr std::string_view kMetadataFiles[] = {
    "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "dataset-metadata.json", "datapackage.json",
    "croissant.json",    "metadata.json",      "metadata.yaml",     "metadata.jsonl",        "metadata.csv",
    "metadata.tsv",      "config.json",        "metadata.yml",      "manifest.json",         "citation.cff",
    "citation.bib",      "_success",           "_metadata",         "_common_metadata"};
constexpr std::string_view kBackupEndings[] = {"~",    ".bak",  ".backup", ".orig", ".old",  ".swp",   ".swo",
                                               ".tmp", ".lock", ".crc",    ".md5",  ".sha1", ".sha256"};
// What comes with a published data set beside its records: loading scripts, settings and the card's figures.
constexpr std::string_view kCompanionEndings[] = {".py",  ".sh",  ".ipynb", ".yaml", ".yml", ".toml", ".md",
                                                  ".png", ".jpg", ".jpeg",  ".svg",  ".gif", ".pdf",  ".bib"};

// The words that Hugging Face's `datasets` library knows the splits by.
constexpr std::pair<std::string_view, Role> kSplitWords[] = {
    {"train", Role::training},   {"training", Role::training}, {"validation", Role::validation},
    {"valid", Role::validation}, {"val", Role::validation},    {"dev", Role::validation},
    {"test", Role::test},        {"testing", Role::test},      {"eval", Role::test},
    {"evaluation", Role::test}};

bool is_one_of(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

bool ends_with_one_of(std::string_view name, Words endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }
std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The folder that holds both, with its closing slash.
std::string_view common_folder(std::string_view first, std::string_view second) {
  return folder_of({first.begin(), std::ranges::mismatch(first, second).in1});
}

bool is_card(std::string_view name) {
  if (holds_records(std::string(name))) return false;
  return is_one_of(lower_case(name.substr(0, name.find('.'))), kCards) ||
         is_one_of(name.substr(0, name.find_first_of(".-_")), kCardsInCapitals);
}

bool is_backup(std::string_view name) {
  return ends_with_one_of(name, kBackupEndings) || name.starts_with("~$") ||
         (name.starts_with('#') && name.ends_with('#'));
}

void mark_what_is_not_text(const std::vector<std::string>& paths, std::vector<Role>& roles) {
  std::set<std::string_view> arrow_folders;
  bool has_card = false;
  bool has_records = false;
  for (size_t at = 0; at < paths.size(); ++at) {
    const std::string name = lower_case(name_of(paths[at]));
    const bool card = is_card(name_of(paths[at]));
    if (card || is_backup(name) || is_one_of(name, kMetadataFiles)) roles[at] = Role::not_text;
    if (name.ends_with(".arrow")) arrow_folders.insert(folder_of(paths[at]));
    has_card = has_card || card;
    has_records = has_records || (roles[at] == Role::text && holds_records(name));
  }
  for (size_t at = 0; at < paths.size(); ++at) {
    const std::string name = lower_case(name_of(paths[at]));
    // `save_to_disk` writes state.json, and `map` leaves altered copies of the rows beside it.
    const bool arrow_metadata = name == "state.json" || (name.starts_with("cache-") && name.ends_with(".arrow"));
    if ((arrow_metadata && arrow_folders.contains(folder_of(paths[at]))) ||
        (has_card && has_records && ends_with_one_of(name, kCompanionEndings))) {
      roles[at] = Role::not_text;
    }
  }
}

// A split's word in the name of a file, or of one of its folders.
struct Mark {
  Role split = Role::text;
  std::string pattern;    // The name with "*" for the word, and without digits: "wiki.*.tokens".
  bool is_plain = false;  // The name says nothing else, as "train/", "test.csv" and "dev-00000-of-00002.parquet" do.
  bool is_folder = false;
  std::string_view parent;  // The folder that holds the file or folder.
};

// As in "-00000-of-00004".
bool is_shard(std::string_view name) {
  const size_t of = name.find("-of-");
  return of != kNowhere && of > 0 && kDigits.find(name[of - 1]) != kNowhere &&
         name.find_first_of(kDigits, of) == of + 4;
}

// Empty unless the name has the word of exactly one split, with no letter on either side of it.
std::optional<Mark> mark_in(std::string_view given, bool is_folder) {
  const std::string lowered = lower_case(given);
  const std::string_view name = lowered;
  std::optional<Mark> mark;
  for (size_t start = name.find_first_of(kLetters), end = 0; start != kNowhere;
       start = name.find_first_of(kLetters, end)) {
    end = std::min(name.find_first_not_of(kLetters, start), name.size());
    const auto* word =
        std::ranges::find(kSplitWords, name.substr(start, end - start), &std::pair<std::string_view, Role>::first);
    if (word == std::end(kSplitWords)) continue;
    if (mark && mark->split != word->second) return std::nullopt;
    const std::string_view before = name.substr(0, start);
    const std::string_view after = is_folder ? name.substr(end) : name.substr(end, name.find('.', end) - end);
    const bool alone = (before.empty() || before == "split=") && after.find_first_not_of("0123456789-_") == kNowhere;
    mark = Mark{word->second, std::string(before).append("*").append(name.substr(end)), alone || is_shard(name),
                is_folder};
    std::erase_if(mark->pattern, [](char letter) { return kDigits.find(letter) != kNowhere; });
  }
  return mark;
}

// The first plain mark past `start`, else the first of any kind.
std::optional<Mark> mark_of(std::string_view path, size_t start) {
  std::optional<Mark> first;
  for (size_t end = 0; end != kNowhere; start = end + 1) {
    end = path.find('/', start);
    std::optional<Mark> mark = mark_in(path.substr(start, end - start), end != kNowhere);
    if (!mark) continue;
    mark->parent = path.substr(0, start);
    if (mark->is_plain) return mark;
    if (!first) first = std::move(mark);
  }
  return first;
}

struct File {
  std::string_view path;
  Role* role;
  bool has_records;
  std::optional<Mark> mark;
};

// "night-train.txt" is a story, unless there is a "night-test.txt" as well. So a mark that is not plain stands only
// if training files and others share its pattern, or if every file has records and a mark.
void drop_chance_marks(std::vector<File>& files) {
  if (std::ranges::all_of(files, [](const File& file) { return file.mark && file.has_records; })) return;
  std::set<std::string> training;
  std::set<std::string> others;
  for (const File& file : files) {
    if (file.mark) (file.mark->split == Role::training ? training : others).insert(file.mark->pattern);
  }
  for (File& file : files) {
    if (!file.mark || file.mark->is_plain) continue;
    if (!training.contains(file.mark->pattern) || !others.contains(file.mark->pattern)) file.mark.reset();
  }
}

void mark_splits(std::vector<File>& files) {
  std::string_view top = files[0].path;
  for (const File& file : files) top = common_folder(top, file.path);
  for (File& file : files) file.mark = mark_of(file.path, top.size());
  drop_chance_marks(files);

  std::set<Role> splits;
  std::optional<std::string_view> scope;  // The folder that is laid out in splits.
  bool could_be_stories = false;
  bool all_records = true;
  for (const File& file : files) {
    all_records = all_records && file.has_records;
    if (!file.mark) continue;
    splits.insert(file.mark->split);
    scope = common_folder(scope.value_or(file.mark->parent), file.mark->parent);
    could_be_stories = could_be_stories || !(file.has_records || file.mark->is_folder || is_shard(file.path));
  }
  if (!scope) return;
  const auto is_stray = [&](const File& file) { return !file.mark && file.path.starts_with(*scope); };
  const bool has_strays = std::ranges::any_of(files, is_stray);
  const bool has_training = splits.contains(Role::training);
  // "train.txt" and "test.txt" among other texts are two more stories.
  if (has_training && (splits.size() == 1 || (splits.size() == 2 && could_be_stories && has_strays))) return;
  // Beside "test.jsonl", "data.jsonl" is the training split.
  if (!has_training && !(has_strays && all_records)) return;
  for (const File& file : files) {
    if (file.mark) *file.role = file.mark->split;
    if (is_stray(file)) *file.role = has_training ? Role::not_text : Role::training;
  }
}

}  // namespace

bool is_clutter(const fs::path& path) {
  return std::any_of(path.begin(), path.end(), [](const fs::path& part) {
    const std::string name = lower_case(part.native());
    const bool hidden = name.starts_with('.') && name != "." && name != "..";
    return hidden || name == "__macosx" || name == "thumbs.db" || name == "desktop.ini";
  });
}

std::vector<Role> roles_of(const std::vector<std::string>& paths) {
  std::vector<Role> roles(paths.size(), Role::text);
  mark_what_is_not_text(paths, roles);
  std::vector<File> files;
  for (size_t at = 0; at < paths.size(); ++at) {
    if (roles[at] == Role::text) files.push_back({paths[at], &roles[at], holds_records(paths[at]), std::nullopt});
  }
  if (!files.empty()) mark_splits(files);
  return roles;
}

}  // namespace spikefit::text
