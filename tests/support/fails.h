#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "spikefit/error.h"

namespace spikefit {

// EXPECT_TRUE(fails(kind, "words", [&] { ... })): the call throws an Error of this kind that holds these words.
inline testing::AssertionResult fails(ErrorKind kind, std::string_view words, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    const bool says_it = std::string_view(error.what()).find(words) != std::string_view::npos;
    if (error.kind() == kind && says_it) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it failed as " << to_string(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

}  // namespace spikefit
