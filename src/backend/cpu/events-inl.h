// Event-driven products. Spikes times a matrix is, for each row of spikes, the sum of the matrix's rows that fired.

inline constexpr int64_t kPanelVectors = Panel::kRowBytes / (kLanes * 4);

// Packs up to Panel::kRows rows of up to Panel::columns() columns, or exactly that many where `Whole`. It also
// prefetches `next`, where the next panel's values start.
template <bool Whole, typename From>
void pack_panel(Rows<From> from, int64_t rows, int64_t columns, Precision precision, Panel& panel, const From* next) {
  const auto value = [=](int64_t row, int64_t c) SPIKEFIT_LANES {
    if constexpr (Whole) return load(from[row] + c);
    return c < columns ? load(from[row] + c, columns - c) : splat(0);
  };
  auto* words = reinterpret_cast<float*>(panel.values);
  constexpr int64_t kRowWords = Panel::kRowBytes / 4;
  std::fill_n(words + Panel::kRows * kRowWords, kRowWords, 0);
  if (precision == Precision::fp32) {
    for (int64_t c = 0; c < kRowWords; c += kLanes) {
      Lane sum = splat(0);
      for (int64_t row = 0; row < rows; ++row) {
        sum += value(row, c);
        store(value(row, c), words + row * kRowWords + c);
      }
      store(sum, panel.sum + c);
    }
    return;
  }

  constexpr int64_t kTogether = 4;
  for (int64_t first = 0; first < Panel::kMaxColumns; first += kTogether * kLanes) {
    Lane sum[kTogether], size[kTogether];
    HWY_UNROLL(4) for (int64_t v = 0; v < kTogether; ++v) sum[v] = size[v] = splat(0);
    for (int64_t row = 0; row < rows; ++row) {
      HWY_UNROLL(4) for (int64_t v = 0; v < kTogether; ++v) {
        const Lane x = value(row, first + v * kLanes);
        sum[v] += x;
        size[v] += hn::Abs(x);
      }
    }
    // A column's largest possible sum is that of all its rows of one sign. Rounding adds at most a half for each row.
    constexpr float kLargest = 32767 - Panel::kRows / 2.0F - 1;
    Lane inverse[kTogether];
    HWY_UNROLL(4) for (int64_t v = 0; v < kTogether; ++v) {
      const Lane scale = (size[v] + hn::Abs(sum[v])) * splat(0.5F / kLargest) + splat(kLeastScale);
      inverse[v] = splat(1) / scale;
      store(scale, panel.scale + first + v * kLanes);
      store(sum[v], panel.sum + first + v * kLanes);
    }
    const hn::Repartition<int16_t, decltype(kFloats)> shorts;
    for (int64_t row = 0; row < rows; ++row) {
      fetch(first + kTogether * kLanes < Panel::kMaxColumns ? from[row] + first + kTogether * kLanes
                                                            : next + row * from.stride,
            kTogether * kLanes);
      HWY_UNROLL(2) for (int64_t v = 0; v < kTogether; v += 2) {
        const Lane shift = splat(kRoundingShift);
        const auto even = hn::BitCast(shorts, hn::MulAdd(value(row, first + v * kLanes), inverse[v], shift));
        const auto odd = hn::BitCast(kInts, hn::MulAdd(value(row, first + (v + 1) * kLanes), inverse[v + 1], shift));
        const auto pairs = hn::OddEven(hn::BitCast(shorts, hn::ShiftLeft<16>(odd)), even);
        store(hn::BitCast(kFloats, pairs), words + row * kRowWords + (first + v * kLanes) / 2);
      }
    }
  }
}

// Packs panels `first` to `end` of a matrix, counted along each run of Panel::kRows rows in turn. They are stored the
// other way round, as a product reads them.
template <typename From>
void pack_panels(Rows<From> matrix, int64_t rows, int64_t columns, int64_t first, int64_t end, Precision precision,
                 Panel* panels) {
  const int64_t width = Panel::columns(precision), across = divide_up(columns, width);
  for (int64_t number = first; number < end; ++number) {
    const int64_t run = number / across, row = run * Panel::kRows, c = number % across * width;
    const auto pack = c + width <= columns ? pack_panel<true, From> : pack_panel<false, From>;
    pack(matrix.from(row, c), std::min(Panel::kRows, rows - row), std::min(width, columns - c), precision,
         panels[number % across * divide_up(rows, Panel::kRows) + run],
         c + width < columns ? matrix[row] + c + width : matrix[row + Panel::kRows]);
  }
}

// Writes where the Panel::kRows bits are set, and returns the end of that list. It may write a vector further.
HWY_INLINE uint8_t* list_bits(const uint8_t* bits, uint8_t* list) {
#if HWY_TARGET <= HWY_AVX3_DL
  const hn::ScalableTag<uint8_t> bytes;
  list += hn::CompressBitsStore(hn::Iota(bytes, 0), bits, bytes, list);
  return list + hn::CompressBitsStore(hn::Iota(bytes, 64), bits + 8, bytes, list);
#else
  // Without an instruction for it, Highway's compression of bytes takes ten times as long as this table.
  static constexpr auto kPlaces = [] {
    std::array<uint64_t, 256> places{};
    for (unsigned byte = 1; byte < 256; ++byte) places[byte] = places[byte & (byte - 1)] << 8 | std::countr_zero(byte);
    return places;
  }();
  HWY_UNROLL(16) for (uint64_t byte = 0; byte < Panel::kRows / 8; ++byte) {
    const uint64_t places = kPlaces[bits[byte]] + byte * 0x0808080808080808;
    const size_t count = hwy::PopCount(bits[byte]);
    std::memcpy(list, &places, sizeof places);
    list += count;
  }
  return list;
#endif
}

void list_spikes(Rows<uint8_t> spikes, int64_t rows, int64_t runs, const SpikeProductScratch& scratch) {
  uint8_t* list = scratch.lists;
  uint8_t* count = scratch.counts;
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t row = 0; row < rows; ++row) {
      uint8_t* start = list;
      list = list_bits(spikes[row] + run * (Panel::kRows / 8), list);
      std::memset(list, Panel::kRows, SpikeProductScratch::kListStep);
      *count =
          static_cast<uint8_t>((list - start + SpikeProductScratch::kListStep - 1) & -SpikeProductScratch::kListStep);
      list = start + *count++;
    }
  }
}

struct Lists {
  const uint8_t* list;
  const uint8_t* count;
  const std::byte* ahead;  // The next panel, a little of which is prefetched with each list.
  const std::byte* ahead_end;
};

// For each of the next `rows` lists: to = start + the sum of its rows of the panel.
template <typename Element>
HWY_NOINLINE Lists sum_rows(const Panel& panel, Lists lists, int64_t rows, Rows<float> start, float* to) {
  const hn::Repartition<Element, decltype(kFloats)> tag;
  const uint8_t* list = lists.list;
  for (int64_t row = 0; row < rows; ++row, to += Panel::kMaxColumns) {
    hn::Vec<decltype(tag)> sums[kPanelVectors];
    HWY_UNROLL(16) for (auto& sum : sums) sum = hn::Zero(tag);
    HWY_UNROLL(4) for (int line = 0; line < 4; ++line) {
      if (lists.ahead < lists.ahead_end) __builtin_prefetch(std::exchange(lists.ahead, lists.ahead + 64), 0, 2);
    }
    for (const uint8_t* end = list + lists.count[row]; list < end; list += SpikeProductScratch::kListStep) {
      uint32_t places = 0;
      std::memcpy(&places, list, sizeof places);
      const auto fired = [&](int place, int64_t v) SPIKEFIT_LANES {
        const std::byte* values = panel.values + (places >> 8 * place & 0xff) * Panel::kRowBytes;
        return hn::Load(tag, reinterpret_cast<const Element*>(values + v * kLanes * 4));
      };
      HWY_UNROLL(16) for (int64_t v = 0; v < kPanelVectors; ++v) {
        sums[v] += (fired(0, v) + fired(1, v)) + (fired(2, v) + fired(3, v));
      }
    }
    const float* from = start[row];
    HWY_UNROLL(16) for (int64_t v = 0; v < kPanelVectors; ++v) {
      if constexpr (std::is_same_v<Element, float>) {
        store(load(from + v * kLanes) + sums[v], to + v * kLanes);
      } else {
        const int64_t even = 2 * v * kLanes, odd = even + kLanes;
        const Lane evens = hn::ConvertTo(kFloats, hn::PromoteEvenTo(kInts, sums[v]));
        const Lane odds = hn::ConvertTo(kFloats, hn::PromoteOddTo(kInts, sums[v]));
        store(hn::MulAdd(evens, load(panel.scale + even), load(from + even)), to + even);
        store(hn::MulAdd(odds, load(panel.scale + odd), load(from + odd)), to + odd);
      }
    }
  }
  return {list, lists.count + rows, lists.ahead, lists.ahead_end};
}

struct EventProduct {
  Rows<uint8_t> spikes;
  int64_t rows, depth, columns;
  const Panel* panels;
  const float* bias;   // May be null.
  float unit;          // What a spike is worth.
  int64_t time_steps;  // A patch has a multiple of this many rows.
};

// Calls finish(Patch, Rows<float>) with each piece of spikes · matrix + bias, while it is in the nearest cache.
template <typename Operation, typename Finish>
void multiply_events(const Context& context, const Operation& op, const EventProduct& product, const Finish& finish) {
  const int64_t width = Panel::columns(context.precision);
  const int64_t across = divide_up(product.columns, width), runs = divide_up(product.depth, Panel::kRows);
  // Few rows are shared out by column, where that comes out even, so that each panel is fetched once.
  const bool by_column = product.rows <= kTileRows && across % context.threads() == 0;
  const int64_t height = tile_size(product.rows, product.time_steps, kTileRows, by_column ? 1 : context.threads());
  const int64_t group = round_up(8, product.time_steps);
  const auto sum = context.precision == Precision::mixed ? sum_rows<int16_t> : sum_rows<float>;

  const int64_t tasks = divide_up(product.rows, height) * across;
  context.split(tasks, product.rows * product.columns * runs, [&](const Share& share) HWY_ATTR {
    const SpikeProductScratch scratch = context.thread_scratch(op, share.thread);
    for (int64_t task = share.first; task < share.end; ++task) {
      const int64_t first_row = task / across * height, rows = std::min(height, product.rows - first_row);
      const int64_t column = task % across * width, columns = std::min(width, product.columns - column);
      if (task == share.first || column == 0) list_spikes(product.spikes.from(first_row), rows, runs, scratch);

      alignas(64) float bias[Panel::kMaxColumns] = {};
      if (product.bias != nullptr) copy_row(product.bias + column, bias, columns, 1 / product.unit);
      const Panel* panel = product.panels + task % across * runs;
      Lists lists{scratch.lists, scratch.counts};
      const auto look_ahead = [&]() HWY_ATTR {
        const Panel* next = panel + 1 == product.panels + across * runs ? product.panels : panel + 1;
        lists.ahead = next->values;
        lists.ahead_end = lists.ahead + sizeof(Panel);
      };
      Rows<float> start{bias, 0};
      for (int64_t run = 0; run + 1 < runs; ++run) {
        look_ahead();
        lists = sum(*panel++, lists, rows, start, scratch.sums);
        start = {scratch.sums, Panel::kMaxColumns};
      }
      look_ahead();
      for (int64_t row = 0; row < rows; row += group) {
        const int64_t count = std::min(group, rows - row);
        lists = sum(*panel, lists, count, start.from(row), scratch.finished);
        if (product.unit != 1) copy_row(scratch.finished, scratch.finished, count * Panel::kMaxColumns, product.unit);
        finish(Patch{first_row + row, count, column, columns}, Rows<float>{scratch.finished, Panel::kMaxColumns});
      }
    }
  });
}
