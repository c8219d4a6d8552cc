// Part of kernels.cpp, compiled once for each instruction set: kernels on rows of any length, which
// touch nothing past a row's end.
namespace dxrun::onednn::HWY_NAMESPACE {

// One vector of a row. Lanes past the row's end read as 0.
template <bool kWhole>
struct Piece {
  Index first;
  Index count;

  HWY_INLINE Vector of(const float* row) const {
    return kWhole ? get(row + first) : hn::LoadN(Tag{}, row + first, count);
  }
  HWY_INLINE void set(float* row, Vector value) const {
    kWhole ? put(value, row + first) : hn::StoreN(value, Tag{}, row + first, count);
  }
  HWY_INLINE Vector padded(Vector value, float filler) const {
    return kWhole ? value : hn::IfThenElse(hn::FirstN(Tag{}, count), value, broadcast(filler));
  }
};

template <class Visit>
HWY_INLINE HWY_FLATTEN void for_pieces(Index size, Visit visit) {
  Index first = 0;
  for (; first + kLanes <= size; first += kLanes) visit(Piece<true>{first, kLanes});
  if (first < size) visit(Piece<false>{first, size - first});
}

template <class Summand>
HWY_INLINE float sum_over(Index size, Summand summand) {
  auto sum = broadcast(0);
  for_pieces(size, [&](auto piece) { sum = sum + piece.padded(summand(piece), 0); });
  return hn::ReduceSum(Tag{}, sum);
}

HWY_FLATTEN inline void move(Index rows, Index columns, Strided<const float> from,
                             Strided<float> to, float scale, bool adds) {
  for (Index row = 0; row < rows; ++row) {
    const float* x = from.first + (row * from.row_stride);
    float* y = to.first + (row * to.row_stride);
    if (to.column_stride == 1 && (from.column_stride == 0 || from.column_stride == 1)) {
      for_pieces(columns, [&](auto piece) {
        const auto value = from.column_stride == 0 ? broadcast(*x) : piece.of(x);
        piece.set(y, adds ? times_plus(scale, value, piece.of(y)) : broadcast(scale) * value);
      });
    } else if (adds && to.column_stride == 0 && from.column_stride == 1) {
      *y += scale * sum_over(columns, [&](auto piece) { return piece.of(x); });
    } else {
      for (Index i = 0; i < columns; ++i, x += from.column_stride, y += to.column_stride)
        *y = adds ? *y + (scale * *x) : scale * *x;
    }
  }
}

HWY_FLATTEN inline void summarise(Index rows, Index columns, const float* x, float* summaries) {
  constexpr Index kRowsAtOnce = 16;  // summing by groups also keeps the rounding error small
  float* lows = summaries + columns;
  float* highs = lows + columns;
  std::fill_n(summaries, columns, 0.0F);
  std::fill_n(lows, columns, INFINITY);
  std::fill_n(highs, columns, -INFINITY);
  for (Index first = 0; first < rows; first += kRowsAtOnce) {
    for_pieces(columns, [&](auto piece) {
      auto sum = broadcast(0);
      auto low = piece.of(lows);
      auto high = piece.of(highs);
      for (Index row = first; row < std::min(rows, first + kRowsAtOnce); ++row) {
        const auto value = piece.of(x + (row * columns));
        sum = sum + value;
        low = hn::Min(low, value);
        high = hn::Max(high, value);
      }
      piece.set(summaries, piece.of(summaries) + sum);
      piece.set(lows, low);
      piece.set(highs, high);
    });
  }
}

HWY_FLATTEN inline void softmax(Index size, const float* x, float* y) {
  auto top = broadcast(-INFINITY);
  for_pieces(size, [&](auto piece) { top = hn::Max(top, piece.padded(piece.of(x), -INFINITY)); });
  top = hn::MaxOfLanes(Tag{}, top);
  const float sum = sum_over(size, [&](auto piece) {
    const auto power = exponential(piece.padded(piece.of(x) - top, 0));
    piece.set(y, power);
    return power;
  });
  for_pieces(size, [&](auto piece) { piece.set(y, piece.of(y) * broadcast(1 / sum)); });
}

HWY_FLATTEN inline void softmax_backward(Index size, const float* y, const float* dy, float* dx) {
  const auto mean = broadcast(sum_over(size, [&](auto at) { return at.of(y) * at.of(dy); }));
  for_pieces(size, [&](auto piece) { piece.set(dx, piece.of(y) * (piece.of(dy) - mean)); });
}

// Gives a row's values a mean of 0 and a variance of 1.
struct Standardiser {
  const float* row;
  Vector mean;
  Vector factor;

  HWY_INLINE Standardiser(Index size, float epsilon, const float* x) : row{x} {
    const auto count = static_cast<float>(size);
    mean = broadcast(sum_over(size, [&](auto piece) { return piece.of(x); }) / count);
    const float squares = sum_over(size, [&](auto piece) {
      const auto centred = piece.of(x) - mean;
      return centred * centred;
    });
    factor = broadcast(1 / std::sqrt((squares / count) + epsilon));
  }
  template <bool kWhole>
  HWY_INLINE Vector operator()(Piece<kWhole> piece) const {
    return (piece.of(row) - mean) * factor;
  }
};

HWY_FLATTEN inline void layer_norm(Index size, float epsilon, const float* scales,
                                   const float* bias, const float* x, float* y) {
  const Standardiser standard{size, epsilon, x};
  for_pieces(size, [&](auto at) { at.set(y, fused(standard(at), at.of(scales), at.of(bias))); });
}

// With z the standardised x and g = scales * dy, dx = factor * (g - mean(g) - z * mean(g * z)).
HWY_FLATTEN inline void layer_norm_backward(Index size, float epsilon, const float* scales,
                                            const float* x, const float* dy, float* dx) {
  const Standardiser standard{size, epsilon, x};
  const auto count = static_cast<float>(size);
  const auto scaled = [&](auto piece) { return piece.of(scales) * piece.of(dy); };
  const auto mean = broadcast(sum_over(size, scaled) / count);
  const auto along = broadcast(
      sum_over(size, [&](auto piece) { return scaled(piece) * standard(piece); }) / count);
  for_pieces(size, [&](auto piece) {
    piece.set(dx, standard.factor * hn::NegMulAdd(standard(piece), along, scaled(piece) - mean));
  });
}

// Memory is the limit of a product with one vector, and it serves several streams faster than one.
inline constexpr int kStreams = 8;

HWY_FLATTEN inline void multiply_vector(Index rows, Index columns, const float* weights,
                                        const float* bias, const float* x, float* y) {
  const Index share = (rows + kStreams - 1) / kStreams;
  for (Index first = 0; first < share; ++first) {
    const auto row = [&](int stream) { return std::min(first + (stream * share), rows - 1); };
    Vector sums[kStreams];
    DXRUN_UNROLL for (auto& sum : sums) sum = broadcast(0);
    for_pieces(columns, [&](auto piece) {
      DXRUN_UNROLL for (int i = 0; i < kStreams; ++i) {
        sums[i] = fused(piece.of(weights + (row(i) * columns)), piece.of(x), sums[i]);
      }
    });
    DXRUN_UNROLL for (int i = 0; i < kStreams; ++i) {
      y[row(i)] = hn::ReduceSum(Tag{}, sums[i]) + bias[row(i)];
    }
  }
}

// Most rows have no gradient: they are logits outside the objective, or their ReLU is off.
HWY_FLATTEN inline void weigh_rows(Index rows, Index columns, const float* weights, const float* x,
                                   float* y) {
  std::fill_n(y, columns, 0.0F);
  for (Index next = 0; next < rows;) {
    const float* chosen[kStreams];
    Vector factors[kStreams];
    DXRUN_UNROLL for (int i = 0; i < kStreams; ++i, ++next) {
      while (next < rows && x[next] == 0) ++next;
      chosen[i] = weights + (std::min(next, rows - 1) * columns);
      factors[i] = broadcast(next < rows ? x[next] : 0);
    }
    for_pieces(columns, [&](auto piece) {
      auto sum = piece.of(y);
      DXRUN_UNROLL for (int i = 0; i < kStreams; ++i) {
        sum = fused(factors[i], piece.of(chosen[i]), sum);
      }
      piece.set(y, sum);
    });
  }
}

template <class Value, class Visit>
HWY_INLINE void for_cells(Cells<Value> cells, Visit visit) {
  auto number = broadcast(0);
  for (Index y = 0; y < cells.rows; ++y) {
    for (Index x = 0; x < cells.columns; ++x, number = number + broadcast(1))
      visit(cells.first + (y * cells.row_stride) + (x * cells.channels), number);
  }
}

HWY_FLATTEN inline void max_pool(Cells<const float> x, float* y, float* winners) {
  for_pieces(x.channels, [&](auto piece) {
    auto best = broadcast(-INFINITY);
    auto winner = broadcast(0);
    for_cells(x, [&](const float* cell, Vector number) {
      const auto value = piece.of(cell);
      const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
      best = hn::IfThenElse(wins, value, best);
      winner = hn::IfThenElse(wins, number, winner);
    });
    piece.set(y, best);
    piece.set(winners, winner);
  });
}

HWY_FLATTEN inline void max_pool_backward(const float* winners, const float* dy, Cells<float> dx) {
  for_pieces(dx.channels, [&](auto piece) {
    const auto winner = piece.of(winners);
    const auto gradient = piece.of(dy);
    for_cells(dx, [&](float* cell, Vector number) {
      piece.set(cell, piece.of(cell) + hn::IfThenElseZero(hn::Eq(winner, number), gradient));
    });
  });
}

}  // namespace dxrun::onednn::HWY_NAMESPACE
