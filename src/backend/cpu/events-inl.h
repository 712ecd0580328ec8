// Event-driven products. Spikes times a matrix is, for each row of spikes, the sum of the matrix's rows that fired.

enum class PanelType { floats, shorts, bytes };

PanelType weight_panels(Precision precision) {
  return precision == Precision::mixed ? PanelType::shorts : PanelType::floats;
}

PanelType gradient_panels(Precision precision) {
  return precision == Precision::mixed && has_only_avx2() ? PanelType::bytes : weight_panels(precision);
}

int64_t width_of(PanelType type) {
  return Panel::columns(type == PanelType::floats ? Precision::fp32 : Precision::mixed);
}

// Each word gets a byte from each of four vectors of columns. value(row, column) reads the matrix, and
// fetch_ahead(row, column) prefetches the four vectors after those.
template <typename Value, typename Fetch>
HWY_INLINE void pack_bytes(const Value& value, int64_t rows, const Fetch& fetch_ahead, Panel& panel) {
  auto* bytes = reinterpret_cast<uint8_t*>(panel.values);
  std::fill_n(bytes + Panel::kRows * Panel::kMaxColumns, Panel::kMaxColumns, Panel::kByteZero);
  for (int64_t first = 0; first < Panel::kMaxColumns; first += 4 * kLanes) {
    Lane sum[4], largest[4], inverse[4];
    HWY_UNROLL(4) for (int64_t v = 0; v < 4; ++v) sum[v] = largest[v] = splat(0);
    for (int64_t row = 0; row < rows; ++row) {
      HWY_UNROLL(4) for (int64_t v = 0; v < 4; ++v) {
        const Lane x = value(row, first + v * kLanes);
        sum[v] += x;
        largest[v] = hn::Max(largest[v], hn::Abs(x));
      }
    }
    HWY_UNROLL(4) for (int64_t v = 0; v < 4; ++v) {
      const Lane scale = largest[v] * splat(1.0F / Panel::kLargestSevenBits) + splat(kLeastScale);
      inverse[v] = splat(1) / scale;
      store(scale, panel.scale + first + v * kLanes);
      store(sum[v], panel.sum + first + v * kLanes);
    }
    for (int64_t row = 0; row < rows; ++row) {
      fetch_ahead(row, first);
      const auto whole = [&](int64_t v) SPIKEFIT_LANES {
        const Lane shift = splat(kRoundingShift + Panel::kByteZero);
        return hn::BitCast(kWords, hn::MulAdd(value(row, first + v * kLanes), inverse[v], shift));
      };
      const auto low = (whole(0) | hn::ShiftLeft<8>(whole(1))) & hn::Set(kWords, 0xffff);
      hn::Store(low | hn::ShiftLeft<16>(whole(2)) | hn::ShiftLeft<24>(whole(3)), kWords,
                reinterpret_cast<uint32_t*>(bytes + row * Panel::kMaxColumns + first));
    }
  }
}

// Packs up to Panel::kRows rows of up to Panel::columns() columns, or exactly that many where `Whole`. It also
// prefetches `next`, where the next panel's values start.
template <bool Whole, typename From>
void pack_panel(Rows<From> from, int64_t rows, int64_t columns, PanelType type, Panel& panel, const From* next) {
  const auto value = [=](int64_t row, int64_t c) SPIKEFIT_LANES {
    if constexpr (Whole) return load(from[row] + c);
    return c < columns ? load(from[row] + c, columns - c) : splat(0);
  };
  constexpr int64_t kTogether = 4;
  const auto fetch_ahead = [=](int64_t row, int64_t first) SPIKEFIT_LANES {
    const int64_t after = first + kTogether * kLanes;
    fetch(after < Panel::kMaxColumns ? from[row] + after : next + row * from.stride, kTogether * kLanes);
  };
  if (type == PanelType::bytes) return pack_bytes(value, rows, fetch_ahead, panel);
  auto* words = reinterpret_cast<float*>(panel.values);
  constexpr int64_t kRowWords = Panel::kRowBytes / 4;
  std::fill_n(words + Panel::kRows * kRowWords, kRowWords, 0);
  if (type == PanelType::floats) {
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
      fetch_ahead(row, first);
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
void pack_panels(Rows<From> matrix, int64_t rows, int64_t columns, int64_t first, int64_t end, PanelType type,
                 Panel* panels) {
  const int64_t width = width_of(type), across = divide_up(columns, width);
  for (int64_t number = first; number < end; ++number) {
    const int64_t run = number / across, row = run * Panel::kRows, c = number % across * width;
    const auto pack = c + width <= columns ? pack_panel<true, From> : pack_panel<false, From>;
    pack(matrix.from(row, c), std::min(Panel::kRows, rows - row), std::min(width, columns - c), type,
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

inline constexpr int64_t kSharingRows = SpikeProductScratch::kSharingRows;
inline constexpr bool kSharesSpikes = HWY_TARGET == HWY_AVX2;  // It has been measured on no other.

// A neuron with a strong current fires at every time step. With `shares`, its row of the matrix is added only once for
// each kSharingRows of them, which saves a quarter or more of the additions.
void list_spikes(Rows<uint8_t> spikes, int64_t rows, int64_t runs, bool shares, const SpikeProductScratch& scratch) {
  uint8_t* list = scratch.lists;
  uint8_t* count = scratch.counts;
  const auto add_list = [&](const uint8_t* bits) SPIKEFIT_LANES {
    uint8_t* start = list;
    list = list_bits(bits, list);
    std::memset(list, Panel::kRows, SpikeProductScratch::kListStep);
    *count =
        static_cast<uint8_t>((list - start + SpikeProductScratch::kListStep - 1) & -SpikeProductScratch::kListStep);
    list = start + *count++;
  };
  const hn::FixedTag<uint8_t, Panel::kRows / 8> bytes;
  for (int64_t run = 0; run < runs; ++run) {
    const Rows<uint8_t> bits = spikes.from(0, run * (Panel::kRows / 8));
    for (int64_t row = 0; !shares && row < rows; ++row) add_list(bits[row]);
    for (int64_t row = 0; shares && row < rows; row += kSharingRows) {
      alignas(16) uint8_t parts[1 + kSharingRows][Panel::kRows / 8];
      auto all = hn::LoadU(bytes, bits[row]);
      HWY_UNROLL(4) for (int64_t t = 1; t < kSharingRows; ++t) all &= hn::LoadU(bytes, bits[row + t]);
      hn::Store(all, bytes, parts[0]);
      HWY_UNROLL(4) for (int64_t t = 0; t < kSharingRows; ++t) {
        hn::Store(all ^ hn::LoadU(bytes, bits[row + t]), bytes, parts[1 + t]);
      }
      for (const uint8_t* part : parts) add_list(part);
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
template <typename Element, bool Shares = false>
HWY_NOINLINE Lists sum_rows(const Panel& panel, Lists lists, int64_t rows, Rows<float> start, float* to) {
  // Bytes are summed in pairs as they lie, and the high one of each pair again by itself.
  constexpr bool kBytes = sizeof(Element) == 1;
  using Sum = std::conditional_t<kBytes, int16_t, Element>;
  constexpr int64_t kRowBytes = kBytes ? Panel::kMaxColumns : Panel::kRowBytes, kVectors = kRowBytes / (kLanes * 4);
  const hn::Repartition<Sum, decltype(kFloats)> tag;
  const uint8_t *list = lists.list, *count = lists.count;
  alignas(64) Sum shared[kRowBytes / sizeof(Sum)];
  bool has_shared = false;
  for (int64_t row = 0; row < rows;) {
    hn::Vec<decltype(tag)> sums[kVectors], highs[kVectors];
    const int zeros = kBytes ? -Panel::kByteZero * *count : 0;
    HWY_UNROLL(16) for (int64_t v = 0; v < kVectors; ++v) {
      sums[v] =
          has_shared ? hn::Load(tag, shared + v * hn::MaxLanes(tag)) : hn::Set(tag, static_cast<Sum>(zeros * 0x101));
      highs[v] = hn::Set(tag, static_cast<Sum>(zeros));
    }
    HWY_UNROLL(4) for (int line = 0; line < (kBytes ? 2 : 4); ++line) {
      if (lists.ahead < lists.ahead_end) __builtin_prefetch(std::exchange(lists.ahead, lists.ahead + 64), 0, 2);
    }
    for (const uint8_t* end = list + *count++; list < end; list += SpikeProductScratch::kListStep) {
      uint32_t places = 0;
      std::memcpy(&places, list, sizeof places);
      const auto fired = [&](int place, int64_t v) SPIKEFIT_LANES {
        const std::byte* values = panel.values + (places >> 8 * place & 0xff) * kRowBytes;
        return hn::Load(tag, reinterpret_cast<const Sum*>(values + v * kLanes * 4));
      };
      HWY_UNROLL(16) for (int64_t v = 0; v < kVectors; ++v) {
        const auto first = fired(0, v) + fired(1, v), second = fired(2, v) + fired(3, v);
        sums[v] += first + second;
        if constexpr (kBytes) {
          const hn::RebindToUnsigned<decltype(tag)> plain;
          highs[v] += hn::BitCast(
              tag, hn::ShiftRight<8>(hn::BitCast(plain, first)) + hn::ShiftRight<8>(hn::BitCast(plain, second)));
        }
      }
    }
    if (Shares && !has_shared) {
      HWY_UNROLL(16) for (int64_t v = 0; v < kVectors; ++v) hn::Store(sums[v], tag, shared + v * hn::MaxLanes(tag));
      has_shared = true;
      continue;
    }
    const float* from = start[row];
    const auto put = [&](auto whole, int64_t c) SPIKEFIT_LANES {
      store(hn::MulAdd(hn::ConvertTo(kFloats, whole), load(panel.scale + c), load(from + c)), to + c);
    };
    HWY_UNROLL(16) for (int64_t v = 0; v < kVectors; ++v) {
      if constexpr (std::is_same_v<Element, float>) {
        store(load(from + v * kLanes) + sums[v], to + v * kLanes);
      } else if constexpr (kBytes) {
        const auto lows = sums[v] - hn::ShiftLeft<8>(highs[v]);
        put(hn::PromoteEvenTo(kInts, lows), 4 * v * kLanes);
        put(hn::PromoteEvenTo(kInts, highs[v]), (4 * v + 1) * kLanes);
        put(hn::PromoteOddTo(kInts, lows), (4 * v + 2) * kLanes);
        put(hn::PromoteOddTo(kInts, highs[v]), (4 * v + 3) * kLanes);
      } else {
        put(hn::PromoteEvenTo(kInts, sums[v]), 2 * v * kLanes);
        put(hn::PromoteOddTo(kInts, sums[v]), (2 * v + 1) * kLanes);
      }
    }
    to += Panel::kMaxColumns;
    has_shared = ++row % kSharingRows != 0 && Shares;
  }
  return {list, count, lists.ahead, lists.ahead_end};
}

struct EventProduct {
  Rows<uint8_t> spikes;
  int64_t rows, depth, columns;
  const Panel* panels;
  PanelType type;
  const float* bias;   // May be null.
  float unit;          // What a spike is worth.
  int64_t time_steps;  // A patch has a multiple of this many rows.
};

// Calls finish(Patch, Rows<float>) with each piece of spikes · matrix + bias, while it is in the nearest cache.
template <typename Operation, typename Finish>
void multiply_events(const Context& context, const Operation& op, const EventProduct& product, const Finish& finish) {
  const int64_t width = width_of(product.type);
  const int64_t across = divide_up(product.columns, width), runs = divide_up(product.depth, Panel::kRows);
  // Few rows are shared out by column, where that comes out even, so that each panel is fetched once.
  const bool by_column = product.rows <= kTileRows && across % context.threads() == 0;
  const int64_t height = tile_size(product.rows, product.time_steps, kTileRows, by_column ? 1 : context.threads());
  const int64_t group = round_up(8, product.time_steps);
  // Whole numbers have the same sum in any order.
  const bool shares = kSharesSpikes && product.type == PanelType::shorts && product.time_steps % kSharingRows == 0;
  const auto sum = shares                              ? sum_rows<int16_t, kSharesSpikes>
                   : product.type == PanelType::bytes  ? sum_rows<uint8_t>
                   : product.type == PanelType::shorts ? sum_rows<int16_t>
                                                       : sum_rows<float>;

  const int64_t tasks = divide_up(product.rows, height) * across;
  context.split(tasks, product.rows * product.columns * runs, [&](const Share& share) HWY_ATTR {
    const SpikeProductScratch scratch = context.thread_scratch(op, share.thread);
    for (int64_t task = share.first; task < share.end; ++task) {
      const int64_t first_row = task / across * height, rows = std::min(height, product.rows - first_row);
      const int64_t column = task % across * width, columns = std::min(width, product.columns - column);
      if (task == share.first || column == 0) list_spikes(product.spikes.from(first_row), rows, runs, shares, scratch);

      alignas(64) float bias[Panel::kMaxColumns] = {};
      if (product.bias != nullptr) copy_row(product.bias + column, bias, columns, 1 / product.unit);
      const Panel* panel = product.panels + task % across * runs;
      Lists lists{scratch.lists, scratch.counts};
      const auto look_ahead = [&]() HWY_ATTR {
        const Panel* next = panel + 1 == product.panels + across * runs ? product.panels : panel + 1;
        lists.ahead = next->values;
        lists.ahead_end = lists.ahead + (product.type == PanelType::bytes ? sizeof(Panel) / 2 : sizeof(Panel));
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
