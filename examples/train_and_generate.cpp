// Asks for far too much, reads the refusal, then trains a small model on the built-in sample and has it write.
#include <spikefit/spikefit.h>

#include <iostream>

int main() {
  spikefit::Request request{.d_model = 16384, .num_blocks = 256, .learning_rate = 0.01, .steps = 40};
  request.device = spikefit::Device::cpu;
  try {
    spikefit::train(request);
  } catch (const spikefit::DoesNotFit& refusal) {
    std::cout << "d_model " << refusal.request().d_model << " needs " << *refusal.capacity().required_mb << " MiB\n";
  }

  request.d_model = 32;
  request.num_blocks = 1;
  std::cout << "d_model 32 needs " << *spikefit::capacity(request).required_mb << " MiB\n";
  const spikefit::Job job = spikefit::train(request, {}, [](const spikefit::Job& now) {
    if (now.train_loss) std::cout << "step " << now.step << ": loss " << *now.train_loss << '\n';
  });
  if (job.state != spikefit::JobState::completed) {
    std::cerr << (job.error ? job.error->message : "The job was stopped.") << '\n';
    return 1;
  }

  const spikefit::Model model = spikefit::load(*job.model_id, spikefit::Device::cpu);
  std::cout << "It writes: The " << model.generate("The ", {.max_tokens = 40, .seed = 1}) << '\n';
  std::cout << "Its loss on a line: " << model.evaluate_texts({"The model fits."}).loss << '\n';
  for (const spikefit::Score& score : model.score({"The model fits.", "Fits model the."})) {
    std::cout << score.tokens << " tokens score " << score.log_likelihood << '\n';
  }
}
