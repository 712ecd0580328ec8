#include "capacity/policy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "capacity/report.h"
#include "request/request.h"
#include "support/fails.h"

namespace spikefit {
namespace {

Memory memory_of(double free_mb, double total_mb) { return {.amounts = Memory::Amounts{free_mb, total_mb}}; }

CapacityQuery query_of(Request request) {
  request.device = request.device.value_or(Device::cuda);
  return {.request = std::move(request), .vocab_size = 256};
}

CapacityQuery random_query(std::mt19937_64& random) {
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  CapacityQuery query{.vocab_size = between(0, 1) == 0 ? 256 : between(300, 60000),
                      .threads = static_cast<int>(between(1, 32)),
                      .ranks = between(0, 3) == 0 ? between(2, 4) : 1};
  Request& r = query.request;
  r.n_heads = between(1, 12);
  r.d_model = r.n_heads * between(8, 96);
  r.num_blocks = between(1, 16);
  r.time_steps = between(1, 12);
  r.batch_size = query.ranks * between(1, 48);
  r.seq_len = between(2, 1500);
  r.neuron_type = static_cast<NeuronType>(between(0, 2));
  r.precision = static_cast<Precision>(between(0, 1));
  r.device = static_cast<Device>(between(0, 1));
  if (between(0, 2) == 0) r.micro_batch_size = between(1, r.batch_size);
  return query;
}

// What the query needs with one field changed, or nothing where a user could not ask for that.
std::optional<double> required_with(CapacityQuery query, std::string_view field, int64_t value) {
  Json request = to_json(query.request);
  request[field] = value;
  try {
    query.request = request_from_json(request);
    return assess(query, memory_of(1e15, 8192)).required_mb;
  } catch (const InvalidRequest&) {
    return {};
  }
}

double required_at_next_valid(const CapacityQuery& query, std::string_view field, int64_t value) {
  for (int64_t next = value + 1;; ++next) {
    if (const auto required = required_with(query, field, next)) return *required;
  }
}

TEST(Remedies, EachFitsAndTheNextValidValueDoesNot) {
  std::mt19937_64 random(20);
  std::map<std::string, int> offered;
  int withheld = 0;
  for (int round = 0; round < 200; ++round) {
    const CapacityQuery query = random_query(random);
    const double planned = *assess(query, memory_of(1e15, 8192)).planned_mb;
    const double free_mb = 512 + planned * static_cast<double>(random() % 1000) / 1000;
    const Capacity report = assess(query, memory_of(free_mb, 8192));
    SCOPED_TRACE(dump_json(to_json(query.request)) + " in " + std::to_string(free_mb));
    ASSERT_TRUE(report.refused());

    for (const Field& field : request_fields()) {
      const auto remedy = std::ranges::find(report.remedies, field.name, &Capacity::Remedy::field);
      if (remedy != report.remedies.end()) {
        ++offered[remedy->field];
        EXPECT_EQ(required_with(query, field.name, remedy->value), remedy->required_mb) << field.name;
        EXPECT_LE(remedy->required_mb, free_mb) << field.name;
        EXPECT_GT(required_at_next_valid(query, field.name, remedy->value), free_mb) << field.name;
        EXPECT_TRUE(field.name != "micro_batch_size" || remedy == report.remedies.begin());
      } else if (field.size) {
        ++withheld;
        EXPECT_GT(required_at_next_valid(query, field.name, 0), free_mb) << field.name;
      }
    }
  }
  EXPECT_EQ(offered.size(), 6);
  for (const auto& [field, count] : offered) EXPECT_GE(count, 10) << field;
  EXPECT_GE(withheld, 10);
}

// Small models on many threads, where a size that crosses a limit of tracks can need less than a smaller one.
TEST(Remedies, AreTheLargestThatFitWhereThePlanIsNotMonotone) {
  std::mt19937_64 random(22);
  const auto between = [&](int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random); };
  const std::map<std::string, int64_t Request::*> sizes = {{"d_model", &Request::d_model},
                                                           {"num_blocks", &Request::num_blocks},
                                                           {"batch_size", &Request::batch_size},
                                                           {"seq_len", &Request::seq_len},
                                                           {"micro_batch_size", nullptr}};
  std::map<std::string, int> gaps;
  for (int round = 0; round < 20; ++round) {
    CapacityQuery query = query_of({.d_model = 4 * between(8, 80),
                                    .num_blocks = between(1, 12),
                                    .batch_size = between(8, 200),
                                    .seq_len = between(16, 160),
                                    .device = Device::cpu});
    query.threads = static_cast<int>(between(2, 48));
    const double own_need = required_mb(query, 8192);
    for (const auto& [name, member] : sizes) {
      const int64_t stride = name == "d_model" ? 4 : 1;
      std::map<int64_t, double> needs;
      CapacityQuery smaller = query;
      int64_t& value = member != nullptr ? smaller.request.*member
                                         : smaller.request.micro_batch_size.emplace(query.request.batch_size);
      for (value -= stride; value >= static_cast<int64_t>(find_field(name)->minimum); value -= stride)
        needs[value] = required_mb(smaller, 8192);
      // Each try frees just enough for one of the smaller values.
      for (int tries = 0; tries < 6 && !needs.empty(); ++tries) {
        const double free_mb = std::next(needs.begin(), between(0, std::ssize(needs) - 1))->second;
        if (free_mb >= own_need) continue;
        const auto fits = [&](const auto& need) { return need.second <= free_mb; };
        const auto largest = std::find_if(needs.rbegin(), needs.rend(), fits);
        gaps[name] += std::all_of(largest, needs.rend(), fits) ? 0 : 1;
        const auto remedies = assess(query, memory_of(free_mb, 8192)).remedies;
        const auto remedy = std::ranges::find(remedies, name, &Capacity::Remedy::field);
        ASSERT_NE(remedy, remedies.end()) << name << " in round " << round;
        EXPECT_EQ(remedy->value, largest->first) << name << " in round " << round;
      }
    }
  }
  EXPECT_GE(std::ranges::count_if(gaps, [](const auto& each) { return each.second > 0; }), 2)
      << "The cases must include values that fit above values that do not.";
}

TEST(Remedies, LeaveOutWhatABaseModelFixes) {
  const CapacityQuery query = query_of({.d_model = 512, .base_model_id = "m"});
  const double required = *assess(query, memory_of(8192, 8192)).required_mb;
  std::vector<std::string> fields;
  for (const auto& remedy : assess(query, memory_of(required - 1, 8192)).remedies) fields.push_back(remedy.field);
  EXPECT_EQ(fields, (std::vector<std::string>{"micro_batch_size", "seq_len", "batch_size"}));
}

TEST(Policy, AddsHeadroomAndTheLargerReserve) {
  for (const auto& [total, reserve] : {std::pair{8192.0, 512.0}, {10240.0, 512.0}, {81559.0, 4077.95}}) {
    const Capacity report = assess(query_of({}), memory_of(total, total));
    EXPECT_DOUBLE_EQ(*report.reserve_mb, reserve);
    EXPECT_DOUBLE_EQ(*report.required_mb, 1.05 * *report.planned_mb + reserve);
  }
}

TEST(Policy, FitsUpToTheLastByte) {
  const double required = *assess(query_of({}), memory_of(8192, 8192)).required_mb;
  EXPECT_EQ(assess(query_of({}), memory_of(required, 8192)).fits, true);
  EXPECT_TRUE(assess(query_of({}), memory_of(required, 8192)).remedies.empty());
  EXPECT_EQ(assess(query_of({}), memory_of(required - 1 / kBytesPerMb, 8192)).fits, false);
}

TEST(Policy, PartsAddUpAndTheReportSurvivesJson) {
  std::mt19937_64 random(21);
  for (int round = 0; round < 50; ++round) {
    Memory memory = memory_of(700, 8192);
    memory.gpu_uuid = "GPU-1";
    memory.processes = {{7, "python", 12.5}, {8}};
    const Capacity report = assess(random_query(random), memory);
    double sum = 0;
    for (const auto& part : report.breakdown) sum += part.mb;
    EXPECT_NEAR(sum, *report.planned_mb, 1e-6);
    EXPECT_NEAR(*report.optimizer_mb + *report.activation_mb, *report.planned_mb, 1e-6);
    EXPECT_EQ(to_json(capacity_from_json(to_json(report))), to_json(report));
  }
}

TEST(Policy, RanksThatShareADeviceAreCheckedTogether) {
  CapacityQuery query = query_of({.batch_size = 64, .seq_len = 2048});
  const double whole = *assess(query, memory_of(8192, 8192)).planned_mb;
  query.ranks = query.sharers = 4;
  const Capacity report = assess(query, memory_of(8192, 8192));
  EXPECT_LT(*report.planned_mb, whole);
  EXPECT_EQ(report.breakdown.back().name, "communication");
  EXPECT_DOUBLE_EQ(*report.required_mb, 1.05 * 4 * *report.planned_mb + 4 * 512) << "Each rank has a CUDA context.";
  query.request.device = Device::cpu;
  EXPECT_EQ(assess(query, memory_of(8192, 8192)).reserve_mb, 512);
  query.ranks = 3;
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "3 does not divide 64", [&] { assess(query, {}); }));
}

}  // namespace
}  // namespace spikefit
