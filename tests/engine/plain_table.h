#pragma once

// Matrices of doubles, with the arithmetic that the plain back end is written in.

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "backend/constants.h"
#include "backend/cpu/integer_products.h"

namespace spikefit::plain {

using Cell = std::function<double(int64_t row, int64_t column)>;

struct Table {
  Table(int64_t rows, int64_t width, const Cell& cell) : columns(width) {
    for (int64_t at = 0; at < rows * width; ++at) values.push_back(cell(at / width, at % width));
  }
  double operator()(int64_t row, int64_t column) const { return values[row * columns + column]; }
  double& operator()(int64_t row, int64_t column) { return values[row * columns + column]; }
  int64_t rows() const { return std::ssize(values) / columns; }

  int64_t columns;
  std::vector<double> values;
};

inline Table zeros(int64_t rows, int64_t columns) {
  return {rows, columns, [](int64_t, int64_t) { return 0; }};
}

inline Table transposed(const Table& a) {
  return {a.columns, a.rows(), [&](int64_t r, int64_t c) { return a(c, r); }};
}

inline Table operator*(const Table& a, const Table& b) {
  Table c = zeros(a.rows(), b.columns);
  for (int64_t at = 0; at < std::ssize(a.values); ++at) {
    const int64_t row = at / a.columns, k = at % a.columns;
    for (int64_t column = 0; column < b.columns; ++column) c(row, column) += a(row, k) * b(k, column);
  }
  return c;
}

inline Table column_sums(const Table& a) {
  return Table(1, a.rows(), [](int64_t, int64_t) { return 1; }) * a;
}

inline Table row_dots(const Table& a, const Table& b) {
  Table dots = zeros(a.rows(), 1);
  for (int64_t at = 0; at < std::ssize(a.values); ++at) dots(at / a.columns, 0) += a.values[at] * b.values[at];
  return dots;
}

inline Table softmax(Table scores) {
  for (auto row = scores.values.begin(); row != scores.values.end(); row += scores.columns) {
    const double best = *std::max_element(row, row + scores.columns);
    double sum = 0;
    std::for_each_n(row, scores.columns, [&](double& score) { sum += score = std::exp(score - best); });
    std::for_each_n(row, scores.columns, [&](double& score) { score /= sum; });
  }
  return scores;
}

// Each row as whole multiples of its scale.
struct Quantized {
  explicit Quantized(const Table& a) : values(a), scales(zeros(a.rows(), 1)) {
    for (int64_t at = 0; at < std::ssize(a.values); ++at) {
      scales(at / a.columns, 0) = std::max(scales(at / a.columns, 0), std::abs(a.values[at]) / kLargestByte);
    }
    for (int64_t at = 0; at < std::ssize(a.values); ++at) {
      if (a.values[at] != 0) values.values[at] = std::nearbyint(a.values[at] / scales(at / a.columns, 0));
    }
  }

  Table values, scales;
};

inline Table scale_rows(const Table& a, const Table& scales) {
  return {a.rows(), a.columns, [&](int64_t r, int64_t c) { return a(r, c) * scales(r, 0); }};
}

inline Table operator*(double factor, const Table& a) {
  return {a.rows(), a.columns, [&](int64_t r, int64_t c) { return factor * a(r, c); }};
}

// What a product reads of a matrix whose rows it has quantized.
inline Table rounded_to_bytes(const Table& a) {
  const Quantized bytes(a);
  return scale_rows(bytes.values, bytes.scales);
}

// The same where each run of a row has its own scale.
inline Table rounded_in_runs(Table a, cpu::LineLimits limits) {
  for (int64_t row = 0; row < a.rows(); ++row) {
    for (int64_t first = 0; first < a.columns; first += cpu::kRunDepth) {
      const int64_t end = std::min(a.columns, first + cpu::kRunDepth);
      double scale = 1e-30, squares[2] = {};
      for (int64_t c = first; c < end; ++c) {
        const double half = squares[c / 2 % 2] += a(row, c) * a(row, c);
        scale = std::max({scale, std::abs(a(row, c)) / limits.largest, std::sqrt(half) / limits.norm});
      }
      for (int64_t c = first; c < end; ++c) a(row, c) = scale * std::nearbyint(a(row, c) / scale);
    }
  }
  return a;
}

}  // namespace spikefit::plain
