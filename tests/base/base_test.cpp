#include <nlohmann/json.hpp>

#include "base/cgroup.h"
#include "base/json.h"
#include "base/message.h"
#include "base/module.h"
#include "base/spelling.h"
#include "support/fails.h"
#include "support/scratch_folder.h"

namespace spikefit {
namespace {

TEST(Message, KeepsItsArgumentsAsTheSentenceShowsThem) {
  const Message cause = message("closed", "It is closed.");
  const Message made = message("no_entry", "{{{name:.3}}} needs {mb:.1f} MiB, {name}. {cause}", "{door}", 2.25, cause);
  EXPECT_EQ(made.code, "no_entry");
  EXPECT_EQ(made.text, "{{do} needs 2.2 MiB, {door}. It is closed.");
  ASSERT_EQ(made.arguments.size(), 3);
  EXPECT_EQ(made.arguments[1].name, "mb");
  EXPECT_EQ(made.arguments[1].value.text, "2.2");
  EXPECT_EQ(made.arguments[1].value.code, "");
  EXPECT_EQ(made.arguments[2].value.code, "closed");
}

TEST(Files, AnUncommittedFileLeavesTheOldOneAndNothingElse) {
  const ScratchFolder folder;
  const fs::path path = folder.write("a", "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(read_file(path, 3), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_TRUE(fails(ErrorKind::too_large, "limit of 2 bytes", [&] { read_file(path, 2); }));
}

TEST(Files, AFolderNeverReplacesOneThatHoldsFiles) {
  const ScratchFolder folder;
  const fs::path kept = folder.write("model/weights", "kept");
  AtomicFolder replacement(folder / "model/");
  write_file(replacement.staging() / "weights", "lost");
  EXPECT_TRUE(fails(ErrorKind::io, "not empty", [&] { replacement.commit(); }));
  EXPECT_EQ(read_file(kept, 10), "kept");
}

TEST(Hash, MatchesThePublishedVector) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Json, KeepsEveryValueInItsPlace) {
  const std::string text = R"({"b":[1,-2,0.5,[],{"b":null,"a":{}}],"a":{"a":[true,"b"]},"":18446744073709551615})";
  EXPECT_EQ(dump_json(parse_json(text, "The body")), text);
  EXPECT_EQ(parse_json("7", "The body"), 7);
}

TEST(Json, RefusesDeepRepeatedAndBrokenText) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  const auto refused = [](const std::string& text, const char* words) {
    return fails(ErrorKind::invalid_request, words, [&] { parse_json(text, "The body"); });
  };
  EXPECT_TRUE(parse_json(nested(32), "The body").is_array());
  EXPECT_EQ(parse_json("\xef\xbb\xbf{\"a\": 1}\r\n", "The body").at("a"), 1);
  EXPECT_TRUE(refused(nested(33), "nested past 32"));
  EXPECT_TRUE(refused(R"({"a": 1, "a": 2})", "\"a\" twice"));
  EXPECT_TRUE(refused("{\n\"a\": }", "line 2"));
  EXPECT_TRUE(refused("[1e999]", "overflow"));
  EXPECT_TRUE(refused(std::string("{}\0x", 4), "NUL"));
}

TEST(Cgroups, TheTightestEnclosingQuotaLimitsTheThreads) {
  ::unsetenv("OMP_NUM_THREADS");
  const ScratchFolder root;
  root.write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/x\n0::/user/job\n");
  root.write("proc/self/mountinfo",
             "1 0 0:1 / /v2 rw - cgroup2 cgroup2 rw\n"
             "2 0 0:2 /docker/x /v1 rw - cgroup cgroup rw,cpu,cpuacct\n"
             "3 0 0:3 / /set rw - cgroup cgroup rw,cpuset\n");
  const std::vector<fs::path> expected = {root / "v2/user/job", root / "v2/user", root / "v2", root / "v1"};
  EXPECT_EQ(enclosing_cgroups("cpu", root.path()), expected);
  root.write("v2/user/job/cpu.max", "max 100000\n");
  EXPECT_EQ(usable_threads(root.path()), usable_threads(root / "none"));
  root.write("v2/user/cpu.max", "150000 100000\n");
  EXPECT_EQ(usable_threads(root.path()), 1);
}

TEST(Modules, AMissingOneIsNamed) {
  EXPECT_TRUE(fs::exists(install_prefix() / "bin/test_base"));
  EXPECT_TRUE(fails(ErrorKind::unavailable, "libspikefit_absent.so", [] { module_symbol("absent", "table"); }));
}

TEST(Spelling, FindsTheNearestNameAndGroupsDigits) {
  EXPECT_EQ(nearest_name("Batch", {"seed", "batch_size", "micro_batch_size"}), "batch_size");
  EXPECT_EQ(nearest_name("dmodle", {"device", "d_model"}), "d_model");
  EXPECT_EQ(nearest_name("-json", {"--help", "--json"}), "--json");
  EXPECT_EQ(nearest_name("--threshold", {"--help", "--temperature"}), std::nullopt);
  EXPECT_EQ(nearest_name("jobs foo", {"jobs log", "jobs list"}), std::nullopt);
  EXPECT_EQ(nearest_name("---", {"--help"}), std::nullopt);
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
  EXPECT_EQ(with_commas(123), "123");
}

}  // namespace
}  // namespace spikefit
