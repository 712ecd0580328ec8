#include "request/request.h"

#include <nlohmann/json.hpp>

#include "support/fails.h"

namespace spikefit {
namespace {

Request parse(std::string_view text) { return request_from_json(parse_json(text, "The test")); }

testing::AssertionResult refused(std::string_view text, std::string_view words) {
  return fails(ErrorKind::invalid_request, words, [&] { parse(text); });
}

TEST(Request, SpellingsWithOneMeaningAreAccepted) {
  const Request request =
      parse(R"({"d_model": "64", "seq_len": 32.0, "learning_rate": " 1e-3", "neuron_type": "evolif", "name": "実験"})");
  const Request expected{
      .d_model = 64, .seq_len = 32, .neuron_type = NeuronType::evo_lif, .learning_rate = 1e-3, .name = "実験"};
  EXPECT_EQ(request, expected);
}

TEST(Request, ASizeMustBeAWholeNumber) {
  for (const std::string value : {"64.5", "\"NaN\"", "null", "true", "[64]", "\"\"", "\"0x40\"", "1e30", "-64", "0"}) {
    for (const Field& field : request_fields()) {
      const std::string name(field.name);
      if (!field.size) continue;
      EXPECT_TRUE(refused(std::string("{\"").append(name).append("\":").append(value).append("}"), name + " must be"));
    }
  }
}

TEST(Request, EachFaultIsNamed) {
  EXPECT_TRUE(refused(R"({"n_heads": 3})", "3 does not divide 128"));
  EXPECT_TRUE(refused(R"({"batchsize": 3})", "the nearest is batch_size"));
  EXPECT_TRUE(refused(R"({"steps": 3, "epochs": 1})", "not both"));
  EXPECT_TRUE(refused(R"({"micro_batch_size": 17})", "at most batch_size"));
  EXPECT_TRUE(refused(R"({"connectivity": 0.5})", "sparse_event_memory only"));
  EXPECT_TRUE(refused(R"({"architecture": "sparse_event_memory", "optimizer": "muon"})", "dense_chronospike only"));
  EXPECT_TRUE(refused(R"({"neuron_type": "ILIF", "leak": 0.9})", "LIF only"));
  EXPECT_TRUE(refused(R"({"dropout": 0.95})", "up to 0.9"));
  EXPECT_TRUE(refused(R"({"threshold": 0})", "above 0"));
  EXPECT_TRUE(refused(R"({"learning_rate": "inf"})", "finite number above 0"));
  EXPECT_TRUE(refused(R"({"learning_rate": 0})", "finite number above 0"));
  EXPECT_TRUE(refused(R"({"tokenizer": "../etc/passwd"})", "tokenizer must be"));
  EXPECT_TRUE(refused(R"({"name": "a\u001b[2J"})", "one line"));
  EXPECT_TRUE(refused("[]", "JSON object"));
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "name", [] { validate({.name = "\xff"}); }));
  EXPECT_EQ(parse(R"({"architecture": "sparse_event_memory", "n_heads": 3})").n_heads, 3);
}

TEST(Request, DefaultsAreFilledInAndRoundTrip) {
  const Request filled = with_defaults(parse(R"({"batch_size": 5})"), Device::cpu);
  const Request expected{
      .batch_size = 5, .steps = 1000, .device = Device::cpu, .micro_batch_size = 5, .warmup_steps = 100};
  EXPECT_EQ(filled, expected);
  EXPECT_EQ(request_from_json(to_json(filled)), filled);
  EXPECT_EQ(request_from_json(to_json(Request())), Request());
}

TEST(Request, LaterSourcesWin) {
  const Json file = overlay(preset("small"), {{"steps", 5}, {"d_model", 64}});
  const Request request = request_from_json(overlay(file, {{"epochs", "2"}, {"d_model", "32"}}));
  EXPECT_EQ(request.d_model, 32);
  EXPECT_EQ(request.num_blocks, 4);
  EXPECT_EQ(request.epochs, 2);
  EXPECT_FALSE(request.steps);
}

TEST(Request, ABaseModelFixesTheStructure) {
  const Request base{.d_model = 64, .batch_size = 3, .tokenizer = "gpt2"};
  const Request request = request_from_json(inherit({{"d_model", "64"}}, base));
  EXPECT_EQ(request, (Request{.d_model = 64, .tokenizer = "gpt2"}));
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "base model's 64", [&] { inherit({{"d_model", 128}}, base); }));
}

}  // namespace
}  // namespace spikefit
