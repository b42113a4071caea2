// Lays a matrix out in panels, for gemm/packed.cpp.
#include "core/pool.h"
#include "gemm/half.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// A task's block. Its rows are read a page at a time, and its panels written in long runs.
constexpr Index kBlockRows = 256, kBlockColumns = 1024;
// This many rows are read side by side: as many streams as the hardware prefetcher follows.
constexpr Index kStreams = 16;

// Stores whole rows of panels, and remembers whether one overflowed.
template <class To>
class PanelWriter {
  using T = Accumulator<To>;

 public:
  template <class From>
  INLINE void write(const From* from, To* to) {
    UNROLL for (int j = 0; j < kPanelColumns; j += kLanes<T>) {
      const Vec<T> x = load_widened(from + j);
      if constexpr (kIsHalf<To>) {
        const Vec<T> size = x < 0 ? -x : x;
        const Vec<T> finite = size < __builtin_inff() ? size : 0;
        largest_ = finite > largest_ ? finite : largest_;
      }
      store_narrowed(to + j, x);
    }
  }

  bool has_overflowed() const {
    constexpr T kRoundsToInfinity = std::is_same_v<To, Float16> ? 0x1.ffep15f : 0x1.ffp127f;
    return largest_lane(largest_)[0] >= kRoundsToInfinity;
  }

 private:
  Vec<T> largest_{};
};

template <class From, class To>
bool pack_block(const Packing& p, Index row, Index column) {
  using T = Accumulator<To>;
  const Index rows = min(kBlockRows, p.k - row);
  const Index columns = min(kBlockColumns, p.n - column);
  const Index outer = p.from_layout.outer;
  const Index inner = p.from_layout.inner;
  const From* const from = static_cast<const From*>(p.from) + row * inner + column * outer;
  const Index to_outer = p.to_layout.outer;
  To* const to = static_cast<To*>(p.to) + row * kPanelColumns + column * to_outer;
  PanelWriter<To> writer;
  const Index direct = outer == 1 ? columns / kPanelColumns * kPanelColumns : 0;
  for (Index first = 0; first < rows; first += kStreams) {
    for (Index j = 0; j < direct; j += kPanelColumns) {
      for (Index i = first; i < min(first + kStreams, rows); ++i)
        writer.write(from + i * inner + j, to + j * to_outer + i * kPanelColumns);
    }
  }
  // Transposed panels, and a last one that needs padding, pass through L1.
  alignas(kLineBytes) T buffer[kBlockRows * kPanelColumns];
  for (Index j = direct; j < columns; j += kPanelColumns) {
    const Index width = min(kPanelColumns, columns - j);
    if (width < kPanelColumns) fill(buffer, rows * kPanelColumns, T(0));
    if (outer == 1) {
      for (Index i = 0; i < rows; ++i)
        convert_row(from + i * inner + j, buffer + i * kPanelColumns, width);
    } else {
      transpose(from + j * outer, outer, buffer, kPanelColumns, width, rows, 1);
    }
    for (Index i = 0; i < rows; ++i)
      writer.write(buffer + i * kPanelColumns, to + j * to_outer + i * kPanelColumns);
  }
  return writer.has_overflowed();
}

template <class From, class To>
bool pack_blocks(const Packing& p) {
  const Index blocks_down = ceil_div(p.k, kBlockRows);
  const Index blocks = blocks_down * ceil_div(p.n, kBlockColumns);
  const Index tasks = clamp(p.k * p.n * kSize<From> / tuning::kTaskBytes, 1, tuning::kMaxTasks);
  return !parallel_all_ranges(blocks, ceil_div(blocks, tasks), [&](Index block, Index end) {
    bool fits = true;
    for (; block < end; ++block)
      fits &= !pack_block<From, To>(p, block % blocks_down * kBlockRows,
                                    block / blocks_down * kBlockColumns);
    return fits;
  });
}

}  // namespace

bool pack_panels(const Packing& p) {
  if (p.to_layout.storage == Number::kDouble) return pack_blocks<double, double>(p);
  return with_storage(p.from_layout.storage, [&](auto from) {
    return with_storage(p.to_layout.storage,
                        [&](auto to) { return pack_blocks<decltype(from), decltype(to)>(p); });
  });
}

}  // namespace kernelops::KERNELOPS_ISA
