// Dropout, with the draws of backend/dropout.h.

// Writes a token's row of `kept`.
void draw_kept(uint32_t key, uint32_t threshold, int64_t columns, uint8_t* kept) {
  for_lanes(columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
    auto bits = hn::Set(kWords, key + static_cast<uint32_t>(c)) + hn::Iota(kWords, 0);
    bits = (bits ^ hn::ShiftRight<16>(bits)) * hn::Set(kWords, kFirstMixer);
    bits = (bits ^ hn::ShiftRight<15>(bits)) * hn::Set(kWords, kSecondMixer);
    bits ^= hn::ShiftRight<16>(bits);
    store_bits(hn::RebindMask(kFloats, bits >= hn::Set(kWords, threshold)), kept, c, left);
  });
}

void silence(const uint8_t* kept, const Tensor& spikes, uint8_t* row) {
  if (spikes.type == DType::bit) {
    for (int64_t at = 0; at < spikes.row_bytes(); ++at) row[at] &= kept[at];
    return;
  }
  with_number(spikes.type, [&]<typename T>(T) HWY_ATTR {
    auto* values = reinterpret_cast<T*>(row);
    for_lanes(spikes.columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
      store(hn::IfThenElseZero(load_bits(kept, c), load(values + c, left)), values + c, left);
    });
  });
}

void run(const Context& context, const op::Drop& op) {
  const DropoutStep step = *context.data<DropoutStep>(op.step);
  const int64_t time_steps = op.spikes.rows / op.kept.rows;
  const int64_t first_window = op.first_window + context.repeat * op.windows_per_repeat;
  context.split(op.kept.rows, op.spikes.size(), [&](const Share& share) HWY_ATTR {
    for (int64_t token = share.first; token < share.end; ++token) {
      uint8_t* kept = context.rows<uint8_t>(op.kept)[token];
      std::memset(kept, 0, op.kept.row_bytes());
      draw_kept(token_key(step, op.layer, first_window + token / op.seq_len, token % op.seq_len), op.threshold,
                op.kept.columns, kept);
      for (int64_t t = 0; t < time_steps; ++t) {
        silence(kept, op.spikes, context.rows<uint8_t>(op.spikes)[token * time_steps + t]);
      }
    }
  });
}
