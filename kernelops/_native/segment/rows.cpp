// Kernels that work row by row through a list of ids, without reducing segments.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/move_rows.h"
#include "segment/segment.h"
#include "simd/exp.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

constexpr Index kAhead = tuning::kMaxPrefetchRows / 2;

// Calls body(at, ids, count) on batches, in parallel, and returns whether all ids were in range and
// all calls returned true. `ids` has kAhead more entries, for prefetching.
template <class Body>
bool for_batches(Ids ids, Index size, Index limit, Index row_bytes, const Body& body) {
  const Index batch = clamp(tuning::kConvertedLanes * kSize<Index> / row_bytes, 1, kIdBatch);
  const Index rows_per_task = max(tuning::kTaskBytes / (row_bytes + 32), size / tuning::kMaxTasks);
  return parallel_all_ranges(size, round_up(rows_per_task + 1, batch), [&](Index at, Index end) {
    alignas(64) Index own[kIdBatch + kAhead] = {};
    for (; at < end; at += batch) {
      const Index count = min(batch, end - at);
      const Index read = min(count + kAhead, size - at);
      read_ids(ids, at, read, own);
      if (!all_below(own, read, limit, true) || !body(at, own, count)) return false;
    }
    return true;
  });
}

template <class T>
INLINE void prefetch_row(const T* table, Index row, Index width) {
  const Index first = max(row, 0) * width * kSize<T>;
  const Index bytes = min(width * kSize<T>, tuning::kPrefetchBytes / kAhead * 2);
  for (Index byte = 0; byte < bytes; byte += kLineBytes) prefetch(table, first + byte);
  prefetch(table, first + bytes - 1);
}

void copy_rows(const void* table, const void* blank, const Index* keys, Index count, Index bytes,
               void* out) {
  const char* const rows = static_cast<const char*>(table);
  move_rows(
      count, bytes,
      [=](Index i) {
        return keys[i] < 0 ? static_cast<const char*>(blank) : rows + keys[i] * bytes;
      },
      [=](Index i) { return static_cast<char*>(out) + i * bytes; });
}

// Reduces kChunk<T> dot products across their lanes at once.
template <class T, int L>
void dot_batch(const RowDots<T>& p, const Index* rows, const Index* keys, Index count, T* out) {
  using V = Vec<T, L>;
  constexpr int E = kChunk<T>;
  const Index head_width = p.head_width;
  const Index width = p.heads * head_width;
  const Index whole = head_width / L * L;
  V sums[E] = {};
  Vec<T, E> tails = {};
  int pending = 0;
  for (Index i = 0; i < count; ++i) {
    prefetch_row(p.data, rows[i + kAhead], width);
    prefetch_row(p.table, keys[i + kAhead], width);
    const T* a = p.data + rows[i] * width;
    const T* b = p.table + max(keys[i], 0) * width;
    for (Index head = 0; head < p.heads; ++head, a += head_width, b += head_width) {
      V sum = {};
      for (Index j = 0; j < whole; j += L) sum += load<V>(a + j) * load<V>(b + j);
      if (whole < head_width) {
        T tail = 0;
        for (Index j = whole; j < head_width; ++j) tail += a[j] * b[j];
        tails[pending] = tail;
      }
      sums[pending] = sum;
      if (++pending < E) continue;
      store(out, sum_each(sums) + tails);
      out += E;
      pending = 0;
    }
  }
  const Vec<T, E> rest = sum_each(sums) + tails;
  for (int e = 0; e < pending; ++e) out[e] = rest[e];
}

template <class T>
void clear_dropped_rows(const Index* keys, Index count, Index width, T* out) {
  if (all_below(keys, count, INT64_MAX)) return;
  for (Index i = 0; i < count; ++i) {
    if (keys[i] < 0) fill(out + i * width, width, T(0));
  }
}

template <class S, class T>
bool add_to_table(const RowUpdate<T>& p) {
  S* const table = static_cast<S*>(p.table);
  const Index width = p.width;
  const T scale = p.scale;
  const auto add = [&](Index at, const Index* used, Index count) {
    if (!all_below(used, count, p.table_rows)) return false;
    for (Index i = 0; i < count; ++i) {
      prefetch_row(table, used[i + kAhead], width);
      S* const to = table + used[i] * width;
      const T* const from = p.rows + (at + i) * width;
      for_each_vector<T>(width, [=](Index j, auto get, auto put)
                                    INLINED { put(to + j, get(to + j) + get(from + j) * scale); });
    }
    return true;
  };
  return for_batches(p.used, p.count, p.table_rows, 2 * width * kSize<T>, add);
}

}  // namespace

bool expand_rows(const Expansion& p) {
  const auto expand = [&](Index at, const Index* keys, Index count) {
    copy_rows(p.table, p.blank, keys, count, p.row_bytes,
              static_cast<char*>(p.out) + at * p.row_bytes);
    return true;
  };
  return for_batches(p.keys, p.count, p.segments, p.row_bytes, expand);
}

template <class T>
void copy_transposed(const Transposition<T>& p) {
  // A tile is read and written in runs of several cache lines, and stays in L2.
  constexpr Index kNumbers = tuning::kTaskBytes / kSize<T>, kSide = 128;
  const Index height = min(p.rows, max(kSide, kNumbers / p.columns));
  const Index width = round_up(kNumbers / height + 1, 16);
  const Index tiles_down = ceil_div(p.rows, height);
  parallel_for(tiles_down * ceil_div(p.columns, width), [&](Index tile) {
    const Index row = tile % tiles_down * height, column = tile / tiles_down * width;
    transpose(p.matrix + row * p.columns + column, p.columns, p.out + column * p.rows + row, p.rows,
              min(height, p.rows - row), min(width, p.columns - column), 1);
  });
}

template <class T>
bool normalise_rows(const Normalisation<T>& p) {
  const Index row_bytes = p.width * kSize<T>;
  const auto normalise = [&](Index at, const Index* keys, Index count) {
    T* const own = static_cast<T*>(thread_workspace(count * row_bytes));
    copy_rows(p.table, p.table, keys, count, row_bytes, own);
    const T* const x = p.x + at * p.width;
    T* const out = p.out + at * p.width;
    if (p.divides) {
      for_each_vector<T>(count * p.width, [=](Index j, auto get, auto put)
                                              INLINED { put(out + j, get(x + j) / get(own + j)); });
    } else {
      for_each_vector<T>(count * p.width, [=](Index j, auto get, auto put) INLINED {
        put(out + j, exp<T>(get(x + j) - get(own + j)));
      });
    }
    clear_dropped_rows(keys, count, p.width, out);
    return true;
  };
  return for_batches(p.keys, p.count, p.segments, row_bytes, normalise);
}

template <class T>
bool dot_rows(const RowDots<T>& p) {
  const auto dot = [&](Index at, const Index* keys, Index count) {
    alignas(64) Index rows[kIdBatch + kAhead];
    const Index read = min(count + kAhead, p.count - at);
    read_ids(p.rows, at, read, rows);
    if (!all_below(rows, read, p.data_rows)) return false;
    fill(rows + read, count + kAhead - read, Index(0));
    T* const out = p.out + at * p.heads;
    with_lanes<kLanes<T>>(p.head_width, [&](auto lanes) {
      dot_batch<T, int(max(lanes(), kChunk<T>))>(p, rows, keys, count, out);
    });
    clear_dropped_rows(keys, count, p.heads, out);
    return true;
  };
  return for_batches(p.keys, p.count, p.segments, p.heads * p.head_width * kSize<T>, dot);
}

template <class T>
bool add_rows(const RowUpdate<T>& p) {
  if constexpr (std::is_same_v<T, float>) {
    if (p.number == Number::kFloat16) return add_to_table<Float16>(p);
    if (p.number == Number::kBFloat16) return add_to_table<BFloat16>(p);
  }
  return add_to_table<T>(p);
}

template void copy_transposed(const Transposition<float>&);
template void copy_transposed(const Transposition<double>&);
template bool normalise_rows(const Normalisation<float>&);
template bool normalise_rows(const Normalisation<double>&);
template bool dot_rows(const RowDots<float>&);
template bool dot_rows(const RowDots<double>&);
template bool add_rows(const RowUpdate<float>&);
template bool add_rows(const RowUpdate<double>&);

}  // namespace kernelops::KERNELOPS_ISA
