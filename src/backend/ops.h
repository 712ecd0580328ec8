#pragma once

// The operations that a model records and a back end replays. Each is plain data: tensors are places in the arena.
//
// An activation has one row for each (window, position, time step), in that order, and one column for each channel.
// Neurons whose Coding is not `spikes` put all time steps in one row, and `time_steps` is then 1 in every operation.
//
// Outputs are overwritten, and hold anything beforehand, unless a comment says "+=". "Operand", "margin",
// "current" and "normalized" are the types that the device's Layout names. "Spikes" is what a layer of neurons puts
// out: bits, counts in the Layout's `count` type, or real values as an Operand. Any other tensor is f32 unless a
// comment says otherwise.
//
// An operation that reads spikes multiplies them by its `unit`. A gradient is always that of the multiplied value.

#include <variant>

#include "backend/constants.h"
#include "memory/tensor.h"

namespace spikefit::op {

// A layer of neurons. Their state runs along `time_steps` and starts afresh at each token.
struct Neurons {
  NeuronType type = NeuronType::lif;
  int64_t time_steps = 1;
  float gain = 1;  // The current is multiplied by this first, and so is its gradient.
  Tensor spikes;
  // Absent where no backward pass follows. With Coding::spikes it is a Margin: how far each potential was above
  // threshold, which for i8 has gone through narrow_margin(). With any other it is bits: whether the gradient passes.
  Tensor margins;
  NeuronSettings settings;
  float unit = 1;  // For the operations that read `spikes`.
  // The backward pass first takes the outputs' gradient back through Drop, if `kept` is there, and adds `penalty`.
  Tensor kept;
  float kept_gain = 1;
  float penalty = 0;
};

// A matrix that reads spikes. Every back end stores it (inputs, outputs), so that a spike selects a row.
struct Matrix {
  Tensor operand;  // What dense products read; absent where none does.
  Tensor packed;   // What Pack made; absent where the Layout asks for none.
  Tensor bias;     // (1, outputs)
  // What Quantize made, for InputGradient to read in place of `operand`; both absent where the Layout does not ask.
  Tensor scales;
  Tensor quantized;
};

// The tokens of a slice: i32 (windows, seq_len + 1). Each repeat of a segment reads the rows after the last one's.
struct Windows {
  Tensor tokens;

  constexpr int64_t seq_len() const { return tokens.columns - 1; }
  constexpr Tensor at(int64_t repeat) const { return tokens.slice(repeat * tokens.rows, tokens.rows); }
};

// What rms_norm saves for its backward pass; both absent where none follows.
struct Norm {
  Tensor values;       // x / rms(x)
  Tensor inverse_rms;  // (rows, 1)
};

struct Heads {
  int64_t count = 1;
  int64_t seq_len = 1;
  int64_t time_steps = 1;
  float unit = 1;  // Of q, k and v.
};

// ---- Forward ----

// x = the table's row for each of a window's first seq_len tokens, at every time step. x is the residual stream: only
// Encode and Linear use it until a Readout, which is the last to, so a back end may store it in its own way meanwhile.
struct Embed {
  Windows windows;
  Tensor table;  // (vocabulary, d)
  Tensor x;
  int64_t time_steps;
};

// Fires on rms_norm(x). The spikes of channels below d / 2 land on the next token's rows, and a window's first token
// has none there. Margins stay on their own token's rows.
struct Encode {
  Tensor x;
  Neurons neurons;
  int64_t seq_len;
  Norm norm;     // Values are Normalized.
  Tensor carry;  // Generation, where seq_len is 1: spikes (time_steps, d), the previous token's own spikes. Replaced.
};

// output = input · matrix + bias, or += where `accumulate`.
struct Linear {
  Tensor input;  // Spikes.
  Matrix matrix;
  Tensor output;
  bool accumulate;
  float unit = 1;
};

// Fires on input · matrix + bias.
struct LinearFire {
  Tensor input;  // Spikes.
  Matrix matrix;
  Neurons neurons;
  float unit = 1;
};

struct Fire {
  Tensor current;  // Current.
  Neurons neurons;
};

// Dropout. It draws `kept` as backend/dropout.h says, and in place sets the other neurons' spikes to zero.
struct Drop {
  Tensor spikes;
  Tensor kept;  // Bits (tokens, channels).
  Tensor step;  // A DropoutStep.
  uint32_t threshold;
  int64_t layer;
  int64_t seq_len;
  int64_t first_window;  // Among this rank's windows, in the segment's first repeat.
  int64_t windows_per_repeat;
};

// Generation: copies one token's rows to that position of `cache`.
struct Append {
  Tensor rows;      // Spikes (time_steps, channels).
  Tensor cache;     // Spikes (seq_len * time_steps, channels).
  Tensor position;  // i32 (1, 1)
};

// read = causal softmax(score_scale() * q·k - head_slope() * lag) v, for each window, time step and head.
struct Attention {
  Tensor qkv;  // Spikes (rows, 3d): q, k and v, each by head.
  Heads heads;
  Tensor read;      // Current (rows, d).
  Tensor saved;     // The back end's own, for AttentionBackward; may be absent.
  Tensor position;  // Generation: i32 (1, 1). `qkv` is then a cache, and `read` is (time_steps, d), for that token.
};

// In place, along each window: trace = keep * previous trace + sqrt(1 - keep²) * value, with trace_keep(channel).
// In reverse, from the last token to the first, the same recurrence is its own gradient.
struct Trace {
  Tensor values;  // Current forward; Operand in reverse.
  int64_t seq_len;
  int64_t time_steps;
  bool reverse;
  Tensor carry;  // Generation, where seq_len is 1: (time_steps, channels), the previous trace. Replaced.
};

// hidden = gain * rms_norm(mean of x over time steps + mix * the token's row of the table).
struct Readout {
  Windows windows;
  Tensor table;
  Tensor x;
  Tensor mix;     // (1, 1)
  Tensor gain;    // (1, d)
  Tensor hidden;  // Operand (tokens, d).
  Norm norm;      // Values are f32 (tokens, d).
};

// Generation: logits = hidden · weightsᵀ + bias.
struct Logits {
  Tensor hidden;   // Operand (1, d).
  Tensor weights;  // Operand (vocabulary, d), with the rows of zeros that the Layout asks for.
  Tensor bias;     // (1, vocabulary)
  Tensor logits;   // (1, vocabulary)
};

// loss += scale * the summed cross-entropy of those logits against each next token; and that term's gradients, unless
// they are absent. It works in chunks of tokens, so that its scratch stops growing with them. Where `hidden` is half,
// the products that make the gradients may read bytes.
struct Loss {
  Windows windows;
  Tensor hidden;   // Operand (tokens, d).
  Tensor weights;  // Operand (vocabulary, d), with the rows of zeros that the Layout asks for.
  Tensor bias;     // (1, vocabulary)
  float scale;
  Tensor loss;  // (1, 1)
  Tensor hidden_gradient;
  Tensor weight_gradient;  // +=
  Tensor bias_gradient;    // +=
  Tensor token_losses;     // (tokens, 1): each token's own cross-entropy, not scaled. May be absent.
};

// count += the sum of the spikes, which are bits or counts.
struct CountSpikes {
  Tensor spikes;
  Tensor count;  // i64 (1, 1)
};

// ---- Backward ----

// The gradient of the residual stream, in the Layout's type for it, and the same again as an Operand. Where the two
// types are the same, the two are one buffer.
struct Stream {
  Tensor gradient;
  Tensor operand;
};

// In place, `hidden_gradient` becomes the gradient of rms_norm's input; each time step of `stream` gets its share.
struct ReadoutBackward {
  Tensor hidden_gradient;  // (tokens, d)
  Norm norm;
  Tensor gain;
  Tensor gain_gradient;  // +=
  Stream stream;
};

// weight_gradient += inputᵀ · output_gradient, and bias_gradient += the sum of its rows.
struct WeightGradient {
  Tensor input;            // Spikes.
  Tensor output_gradient;  // Operand.
  Tensor weight_gradient;  // (inputs, outputs)
  Tensor bias_gradient;
  float unit = 1;
  bool in_bytes = false;  // For the product, each column of `output_gradient` is rounded as Quantize rounds a row.
};

// input_gradient = output_gradient · weightsᵀ; then, where `neurons` has margins, back through them to their current.
// With i8 weights, each row of `output_gradient` is first rounded as Quantize would round it.
struct InputGradient {
  Tensor output_gradient;  // Operand.
  Tensor weights;          // Operand or i8 (inputs, outputs).
  Neurons neurons;
  Tensor input_gradient;  // Operand.
  Tensor weight_scales;   // For i8.
  // All the rows of a token are equal in `output_gradient`, so a back end may multiply only one.
  bool same_in_time = false;
};

// In place, from the gradient of the spikes to that of the current.
struct FireBackward {
  Neurons neurons;
  Tensor gradient;  // Operand.
};

struct AttentionBackward {
  Tensor qkv;
  Heads heads;
  Tensor saved;
  Tensor read_gradient;  // Operand (rows, d).
  Tensor qkv_gradient;   // Operand (rows, 3d).
  Tensor read;           // Attention's, where the Layout saves it.
};

// stream += the gradient of Encode's x.
struct EncodeBackward {
  Tensor spike_gradient;  // Operand.
  Neurons neurons;
  int64_t seq_len;
  Norm norm;
  Stream stream;
};

// For each token: its row of table_gradient += the sum of x_gradient over time steps + mix * readout_gradient, and
// mix_gradient += readout_gradient · its row of the table.
struct EmbedBackward {
  Windows windows;
  Tensor table;
  Tensor mix;
  Tensor x_gradient;        // A Stream's `gradient`.
  Tensor readout_gradient;  // What ReadoutBackward left in `hidden_gradient`.
  Tensor table_gradient;
  Tensor mix_gradient;
};

// total += the sum of the rows of `parts`, which are then zeros. Recorded only for tracks.
struct Merge {
  Tensor parts;
  Tensor total;  // (1, count)
};

// In the segment's last repeat, hands these floats to the run's ReadyCallback, if it has one.
struct Ready {
  Tensor gradient;
};

// ---- Weights ----

struct Clear {
  Tensor tensor;
};

// dense (inputs, outputs) = zeros, but for dense[index[o][j]][o] = values[o][j].
struct Expand {
  Tensor values;  // (outputs, fan_in)
  Tensor index;   // i32 (outputs, fan_in), rising along each row.
  Tensor dense;
};

// values[o][j] += dense[index[o][j]][o]
struct Gather {
  Tensor dense;
  Tensor index;
  Tensor values;
};

struct Narrow {
  Tensor from;
  Tensor to;  // Half.
};

// A row's scale is its largest magnitude over kLargestByte, and `values` are the nearest multiples of that.
struct Quantize {
  Tensor from;
  Tensor values;  // i8
  Tensor scales;  // (rows, 1)
};

// Rearranges a matrix for Linear and LinearFire. Recorded only where the Layout asks for it.
struct Pack {
  Tensor weights;  // (inputs, outputs)
  Tensor packed;
  DType input = DType::bit;  // The type of the spikes that they will multiply it by.
};

// Calls judge_step() on the StepControl with the gradient's norm and the loss, then sets `loss` to zero.
struct GradientNorm {
  Tensor gradient;
  Tensor loss;
  float clip;
  Tensor control;
};

// Applies adamw() to each element if the StepControl says `applied`. Either way, it sets the gradient to zero.
struct AdamW {
  Tensor weights;
  Tensor gradient;
  Tensor first_moment;
  Tensor second_moment;
  Tensor narrow;  // Half: gets the new weights too. May be absent.
  float weight_decay;
  Tensor control;
};

// If the StepControl says `applied`, calls muon_direction() on each element, and writes the directions, divided by
// their norm or by kLeastMuonNorm if that is more. If not, it writes zeros. Either way, it sets the gradient to zero.
struct Momentum {
  Tensor gradient;
  Tensor momentum;
  Tensor direction;  // Operand.
  Tensor control;
};

// output = scale * a · b + addend_scale * addend, where a and b may each be read transposed. All are Operands.
struct Product {
  Tensor a, b;
  bool transpose_a = false, transpose_b = false;
  float scale = 1;
  Tensor addend;  // May be absent. It is never `output` itself.
  float addend_scale = 0;
  Tensor output;
};

// Applies descend() to each element if the StepControl says `applied`.
struct Descend {
  Tensor weights;
  Tensor direction;  // Operand.
  Tensor narrow;     // Half: gets the new weights too. May be absent.
  float gain;
  float weight_decay;
  Tensor control;
};

}  // namespace spikefit::op

namespace spikefit {

using Op =
    std::variant<op::Embed, op::Encode, op::Linear, op::LinearFire, op::Fire, op::Append, op::Attention, op::Trace,
                 op::Readout, op::Logits, op::Loss, op::CountSpikes, op::ReadoutBackward, op::WeightGradient,
                 op::InputGradient, op::FireBackward, op::AttentionBackward, op::EncodeBackward, op::EmbedBackward,
                 op::Merge, op::Ready, op::Clear, op::Expand, op::Gather, op::Narrow, op::Quantize, op::Pack,
                 op::GradientNorm, op::AdamW, op::Drop, op::Momentum, op::Product, op::Descend>;

struct Instruction {
  static constexpr int32_t kNoTrack = -1;

  Op op;
  Tensor scratch;  // Layout::scratch_bytes(op), holding anything.
  // On the CPU: the thread that runs it alone. Between two instructions without one, tracks may run in any order.
  int32_t track = kNoTrack;
};

}  // namespace spikefit
