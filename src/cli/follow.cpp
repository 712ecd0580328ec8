#include "cli/follow.h"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "jobs/heartbeat.h"
#include "jobs/store/record.h"
#include "train/ranks/world.h"

namespace spikefit::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::atomic<int> last_signal = 0;
std::atomic<bool> checkpoint_wanted = false;

// A bar that is redrawn on a terminal, and a line for each twentieth of the run elsewhere.
class Display {
 public:
  // mpirun gives its ranks a terminal even when its own output goes to a file.
  explicit Display(std::FILE* stream) : stream_(stream), redraws_(is_terminal(stream) && launched_ranks() == 1) {}

  void say(const std::string& line) {
    clear();
    print(line + '\n', stream_);
  }

  void clear() {
    if (!std::exchange(drawn_, {}).empty()) print("\r\033[K", stream_);
  }

  void show(const Job& job) {
    if (job.unknown_token_share > 0 && !std::exchange(told_of_unknowns_, true)) {
      say(fmt::format("{:.3g}% of the text's tokens are unknown to the tokenizer.", 100 * *job.unknown_token_share));
    }
    const bool stepping = job.state != JobState::starting && job.train_loss && job.steps;
    if (redraws_) return redraw(stepping ? with_bar(job) : job.phase.value_or(""));
    const bool overdue = Clock::now() - said_at_ > 30s;
    if (stepping ? job.step != said_step_ &&
                       (overdue || job.ended() || twentieth(job, job.step) != twentieth(job, said_step_))
                 : overdue && job.phase) {
      say(stepping ? figures(job) : *job.phase);
      said_step_ = stepping ? job.step : said_step_;
      said_at_ = Clock::now();
    }
  }

 private:
  static int64_t twentieth(const Job& job, int64_t step) { return step < 0 ? -1 : 20 * step / *job.steps; }

  static std::string figures(const Job& job) {
    std::string text = fmt::format("step {}/{}  loss {:.3f}", job.step, *job.steps, *job.train_loss);
    if (job.validation_loss) text += fmt::format("  val {:.3f}", *job.validation_loss);
    text += fmt::format("  {} tokens/s", with_commas(std::llround(job.tokens_per_second.value_or(0))));
    if (job.seconds_left) text += fmt::format("  {} left", duration(*job.seconds_left));
    return text;
  }

  std::string with_bar(const Job& job) const {
    const int columns = terminal_columns(stream_) - 1;
    const std::string text = figures(job).substr(0, columns);
    const int room = std::min(30, columns - static_cast<int>(text.size()) - 1);
    return room < 5 ? text : bar(static_cast<double>(job.step) / static_cast<double>(*job.steps), room) + ' ' + text;
  }

  void redraw(const std::string& line) {
    if (line != drawn_) print('\r' + (drawn_ = line) + "\033[K", stream_);
  }

  std::FILE* stream_;
  bool redraws_;
  bool told_of_unknowns_ = false;
  std::string drawn_;
  int64_t said_step_ = -1;
  Clock::time_point said_at_ = Clock::now();
};

// Passes a signal on as a cancel, and a later Ctrl-C as a forced one.
class Canceller {
 public:
  void check(const Job& job, Display& display) {
    const int signal = last_signal.exchange(0);
    if (signal == 0 || job.ended()) return;
    // Tools such as timeout(1) send one signal twice.
    if (asked_ && (signal != SIGINT || Clock::now() - asked_at_ < 1s)) return;
    try {
      cancel(job.job_id, asked_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict) throw;
    }
    if (!std::exchange(asked_, true)) display.say("Saving a checkpoint. Ctrl-C again stops without one.");
    asked_at_ = Clock::now();
  }

 private:
  bool asked_ = false;
  Clock::time_point asked_at_;
};

// The sample is written on the CPU, as the card may be another job's by now.
void print_sample(const std::string& model_id) {
  try {
    // The sample waits a while for other launches, and then has 3 s of its own.
    Clock::time_point deadline = Clock::now() + 20s;
    const Gate gate{.on_admission = [&] { deadline = Clock::now() + 3s; },
                    .on_wait = [&](const Message&) { return Clock::now() < deadline && last_signal == 0; }};
    const Model model = load(model_id, Device::cpu, gate);
    const GenerateOptions options{.max_tokens = model.request().tokenizer == "byte" ? 240 : 60, .seed = 0};
    const auto in_time = [&](std::string_view) { return Clock::now() < deadline && last_signal == 0; };
    print("\nA sample of what it writes:\n" + inert_lines(model.generate("", options, in_time)) + "\n\n");
  } catch (const Error& error) {
    warn(fmt::format("There is no sample. {}", error.what()));
  }
}

void print_best(const Job& job, std::FILE* stream) {
  if (!job.best_model_id || job.best_model_id == job.model_id || !job.best_validation_loss) return;
  print(fmt::format("Its best weights, from step {} with validation loss {:.4f}, are the model {}.\n",
                    with_commas(job.best_step.value_or(0)), *job.best_validation_loss, *job.best_model_id),
        stream);
}

void print_success(const Job& job) {
  std::string text =
      fmt::format("Completed {} steps: loss {:.4f}", with_commas(job.step), job.train_loss.value_or(NAN));
  if (job.validation_loss) text += fmt::format(", validation loss {:.4f}", *job.validation_loss);
  if (job.bits_per_byte) text += fmt::format(" ({:.3f} bits per byte)", *job.bits_per_byte);
  if (job.peak_memory_mb) text += fmt::format(", peak memory {}", mebibytes(*job.peak_memory_mb));
  print(text + ".\n");
  print_best(job, stdout);
  if (!job.model_id) return;
  print_sample(*job.model_id);
  if (job.out) print(fmt::format("The model folder is {}.\n", inert(*job.out)));
  print(fmt::format("Try it: spikefit generate {} --prompt TEXT\n", *job.model_id));
}

void print_other_end(const Job& job) {
  const std::string cause = job.error ? fmt::format(" ({}): {}", to_string(job.error->kind), job.error->message) : ".";
  warn(fmt::format("{} {}{} at step {}{}", job.job_id, job.state == JobState::failed ? "" : "was ",
                   to_string(job.state), job.step, cause));
  print_best(job, stderr);
  if (job.resumable() && job.checkpoint_step && (!job.error || job.error->kind != ErrorKind::diverged)) {
    warn(fmt::format("To go on from step {}: spikefit resume {}", *job.checkpoint_step, job.job_id));
  }
}

}  // namespace

void cancel_on_signals() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int number) { last_signal = number; });
  std::signal(SIGUSR1, [](int) { checkpoint_wanted = true; });
}

std::FILE* progress_stream(const Arguments& arguments) {
  return arguments.json() || arguments.has("--detach") ? stderr : stdout;
}

int follow(const Arguments& arguments, const std::string& job_id) {
  Display display(progress_stream(arguments));
  Canceller canceller;
  const Job job = wait(job_id, [&](const Job& now) {
    canceller.check(now, display);
    if (checkpoint_wanted.exchange(false)) jobs::signal_worker(job_id, SIGUSR1);
    display.show(now);
  });
  display.clear();
  const bool completed = job.state == JobState::completed;
  if (!completed) print_other_end(job);
  if (arguments.json()) {
    print_json(jobs::to_json(job));
  } else if (completed) {
    print_success(job);
  }
  if (completed) return kDone;
  return job.error && job.error->kind == ErrorKind::invalid_request ? kInvalid : kFailed;
}

}  // namespace spikefit::cli
