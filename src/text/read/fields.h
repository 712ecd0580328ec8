#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/datasets/stored_text.h"
#include "text/read/record_tree.h"

namespace spikefit::text {

// The paths that --text-field lists, with commas between them. Fails if one of them is empty.
std::vector<std::string> text_paths(const ReadOptions& options);

// Finds the text in the records of one file, and writes it as documents.
//
// A path is the names that lead to a value, with dots between them. It passes through a list into each element, or
// into the one whose index comes next. The text is at the paths that --text-field gives. Without those it is the field
// `text`, else the record's one conversation, else its only string; anything less clear is refused.
class FieldReader {
 public:
  using Value = RecordTree::Value;

  // `place` says where the present record is, such as "at line 3". It is called only for a refusal.
  FieldReader(const Source& source, const ReadOptions& options, DatasetWriter& writer, std::function<Message()> place)
      : source_(source), options_(options), writer_(writer), place_(std::move(place)) {}

  // Writes one document. If the record is a `whole_file`, it is taken for a wrapper, and each element of the first
  // list on the way to the text gives a document.
  void read(const RecordTree& record, bool whole_file = false);
  // Fails if no record had one of the paths. Call it after the last record.
  void finish() const;

  // For a flat table: the positions of the columns that hold the text. `header` has a string for each that could.
  std::vector<int> choose_columns(const RecordTree& header);
  // For a table with types: the positions of the columns that read() needs. `schema` is a record with every field.
  std::vector<int> needed_columns(const RecordTree& schema);

 private:
  // What is left of one of `paths_`, part of the way into a record.
  struct Cursor {
    std::string_view rest;
    size_t path = 0;
  };
  // One name further: the value that it leads to, and the rest of the path if there is any.
  struct Step {
    Value value;
    std::optional<std::string_view> rest;
  };

  void use_paths(std::vector<std::string> paths);
  void use_given_paths(Value record);
  bool use_default_path(Value record);
  std::optional<std::string> default_path(Value record, bool& is_chat) const;
  std::optional<Value> child(Value parent, std::string_view name) const;
  std::optional<Step> step(Value parent, std::string_view path) const;
  bool follow(Value value, std::span<const Cursor> cursors, bool split);
  bool write(Value value, bool split);
  [[noreturn]] void refuse(const Message& problem) const;
  [[noreturn]] void refuse_missing(std::string_view path) const;
  [[noreturn]] void refuse_not_text(std::string_view path) const;

  const Source& source_;
  const ReadOptions& options_;
  DatasetWriter& writer_;
  std::function<Message()> place_;
  std::optional<Value> record_;  // The present one, whose fields a refusal lists.
  std::vector<std::string> paths_;
  std::vector<Cursor> cursors_;  // At the start of each path.
  std::vector<bool> found_;      // For each path: whether any record had it.
  bool is_chat_ = false;         // The last path is a conversation that was found unasked, and the first its `system`.
};

}  // namespace spikefit::text
