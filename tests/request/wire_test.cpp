#include "base/wire.h"

#include "base/message.h"
#include "request/values.h"
#include "support/fails.h"

namespace spikefit {

struct Sample {
  int64_t size = 0;
  std::optional<double> loss;
  int64_t created_at = 0;
  bool newer = true;
  std::optional<Message> note;

  int64_t doubled() const { return 2 * size; }
};

namespace wire {

const Object<Sample>& describe(Of<Sample>) {
  static const Object<Sample> object{"Sample",
                                     "A sample",
                                     {{"size", &Sample::size},
                                      {"loss", &Sample::loss},
                                      {"created_at", &Sample::created_at, KeyKind::time},
                                      {"newer", &Sample::newer, KeyKind::added},
                                      {"note", &Sample::note, KeyKind::omitted_unset},
                                      {"doubled", &Sample::doubled}}};
  return object;
}

}  // namespace wire

namespace {

TEST(Wire, OneListGivesTheJsonBothWaysAndTheSchema) {
  const Json json = wire::write(Sample{.size = 3, .created_at = 86400});
  EXPECT_EQ(json.dump(), R"({"size":3,"loss":null,"created_at":"1970-01-02T00:00:00Z","newer":true,"doubled":6})");
  EXPECT_EQ(wire::write(wire::read<Sample>(json)), json);
  Json named = Json::object();
  wire::schema<Sample>(named);
  EXPECT_EQ(named["Sample"]["required"].dump(), R"(["size","loss","created_at","newer","doubled"])");
  EXPECT_EQ(named["Sample"]["properties"]["note"]["$ref"], "#/components/schemas/Message");
}

TEST(Wire, OlderJsonMayLackOnlyOptionalAndAddedKeys) {
  const auto sample = wire::read<Sample>(Json::parse(R"({"size": 3, "created_at": 86400})"));
  EXPECT_TRUE(sample.newer);
  EXPECT_EQ(sample.created_at, 86400);
  EXPECT_THROW(wire::read<Sample>(Json::parse(R"({"created_at": 1})")), Json::exception);
  EXPECT_THROW(wire::read<Sample>(Json::parse("[]")), Json::exception);
  EXPECT_THROW(wire::read<Sample>(Json::parse(R"({"size": 3, "created_at": "soon"})")), Error);
}

TEST(Wire, AMessageInsideAMessageKeepsItsCode) {
  const Json json = wire::write(message("outer", "{name}: {cause}", "a", message("inner", "{count} bad", 2)));
  EXPECT_EQ(json.dump(), R"({"message":"a: 2 bad","code":"outer","arguments":{"name":"a",)"
                         R"("cause":{"message":"2 bad","code":"inner","arguments":{"count":"2"}}}})");
  EXPECT_EQ(wire::write(wire::read<Message>(json)), json);
}

TEST(Values, AValueNeedsNoRequest) {
  const Field share{.name = "top_p", .type = FieldType::number, .maximum = 1, .above_minimum = true};
  EXPECT_EQ(parse_value(share, " 0.5"), 0.5);
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "top_p must be a number above 0 up to 1, not 0.",
                    [&] { parse_value(share, 0); }));
  const Field flag{.name = "force", .type = FieldType::boolean};
  EXPECT_EQ(parse_value(flag, "true"), true);
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "true or false", [&] { parse_value(flag, 1); }));
}

}  // namespace
}  // namespace spikefit
