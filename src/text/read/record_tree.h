#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace spikefit::text {

// One record, such as a JSON object or a row of a Parquet file, with only what it takes to find its text. The values
// lie in one array, parents before their children, so reading record after record allocates nothing.
class RecordTree {
 public:
  // `other` is a number, a truth value, or anything else that cannot hold text.
  enum class Kind : uint8_t { string, null, other, object, list };

  static constexpr size_t kMaxValues = 8'000'000;
  // What is nested deeper counts as `other`.
  static constexpr size_t kMaxDepth = 32;

  // Refers to one value until the tree is cleared. It is also the iterator over its parent's children.
  class Value {
   public:
    Value(const RecordTree& tree, uint32_t index) : tree_(&tree), index_(index) {}

    bool is(Kind kind) const { return tree_->nodes_[index_].kind == kind; }
    // Its key, if its parent is an object.
    std::string_view name() const {
      const Node& node = tree_->nodes_[index_];
      return {tree_->strings_.data() + node.start, node.name_size};
    }
    std::string_view text() const {
      const Node& node = tree_->nodes_[index_];
      return {tree_->strings_.data() + node.start + node.name_size, node.text_size};
    }

    Value begin() const { return {*tree_, index_ + 1}; }
    Value end() const { return {*tree_, tree_->nodes_[index_].end}; }
    bool empty() const { return begin() == end(); }
    Value operator*() const { return *this; }
    Value& operator++() { return *this = end(); }
    bool operator==(const Value&) const = default;

   private:
    const RecordTree* tree_;
    uint32_t index_;
  };

  void clear();
  // Adds a string, a null or an `other` to the object or list that is open.
  void add(Kind kind, std::string_view name, std::string_view text = {});
  // Starts an object or a list.
  void open(Kind kind, std::string_view name);
  void close();

  Value root() const { return {*this, 0}; }
  // Whether the record had over kMaxValues values, or 2 GiB of strings. The tree then lacks some.
  bool overflowed() const { return overflowed_; }

 private:
  struct Node {
    Kind kind;
    uint32_t start;  // In `strings_`, where the text follows the name.
    uint32_t name_size;
    uint32_t text_size;
    uint32_t end;  // The index after its last descendant.
  };

  std::vector<Node> nodes_;
  std::string strings_;
  std::vector<uint32_t> open_;  // The objects and lists that are not closed yet.
  int64_t skipped_levels_ = 0;  // Open ones that are not stored.
  bool overflowed_ = false;
};

}  // namespace spikefit::text
