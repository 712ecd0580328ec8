#pragma once

#include <cstddef>
#include <cstdint>

namespace spikefit::text {

// The C table that the Rust crate in tokenizers/ exports. A call that returns false has replied with the cause.
struct TokenizersModule {
  static constexpr const char* kName = "tokenizers";
  static constexpr const char* kSymbol = "spikefit_tokenizers_v1";

  struct Bytes {
    const void* data;
    size_t size;
  };
  // The module calls `take` once, with bytes that last only for that call.
  struct Reply {
    void* context;
    void (*take)(void* context, Bytes bytes);
  };
  // An id is -1 where there is none.
  struct Facts {
    void* handle;
    int64_t vocab_size;
    int64_t unknown_id;
    int64_t separator_id;
  };

  bool (*open)(Bytes json, Facts* facts, Reply reply);
  void (*close)(void* handle);
  int64_t (*token_id)(const void* handle, Bytes token);
  // Ids are 32-bit. Any number of threads may share a handle.
  bool (*encode)(const void* handle, Bytes text, Reply ids);
  bool (*decode)(const void* handle, Bytes ids, Reply text);
  // Takes text from `next` until that gives none, and replies with a tokenizer.json.
  bool (*train)(void* context, Bytes (*next)(void* context), int64_t vocab_size, Reply json);
};

}  // namespace spikefit::text
