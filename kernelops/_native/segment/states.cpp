// The loops over each reduction's states, and which state a problem takes.
#include "segment/states.h"

#include <new>

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class State>
constexpr int kStateLanes = sizeof(typename State::V) / sizeof(Index);

template <class State>
constexpr bool kNeedsPositions = std::is_same_v<State, FirstHighest<kStateLanes<State>>> ||
                                 std::is_same_v<State, Latest<kStateLanes<State>>>;

template <class State>
void clear(void* states, Index count) {
  for (Index i = 0; i < count; ++i) new (static_cast<State*>(states) + i) State;
}

template <int Rows>
INLINE void prefetch_rows(const Stream& stream, Index row) {
  const Index first = row * (stream.row_bytes + stream.gap_bytes) + stream.prefetch_bytes;
  prefetch(stream.at, first);
  for (Index byte = kLineBytes; byte < Rows * stream.row_bytes; byte += kLineBytes)
    prefetch(stream.at, first + byte);
}

// A row is one state.
template <class State, bool PrefetchesSlots>
void add_narrow(const Lanes& given, const Slot* slots, const Settings settings, State* states) {
  constexpr int kGroup = 8;
  const Lanes lanes = given;
  const Index step = kStateLanes<State> == 1 ? 1 : lanes.width;
  const auto add_row = [&](Index i, Index slot) INLINED {
    const Index position = kNeedsPositions<State> ? lanes.positions[i] : 0;
    states[slot].add(load<typename State::V>(lanes.values + i * step), position, settings);
  };
  if constexpr (PrefetchesSlots) {
    for (Index i = 0; i < kSlotsAhead; ++i) prefetch(states, slots[i] * kSize<State>);
  }
  Index i = 0;
  for (; i + kGroup <= lanes.count; i += kGroup) {
    prefetch(lanes.keys.at, i * lanes.keys.row_bytes + lanes.keys.prefetch_bytes);
    if constexpr (kStateLanes<State> == 1) {
      prefetch(lanes.data.at, i * lanes.data.row_bytes + lanes.data.prefetch_bytes);
    } else {
      prefetch_rows<kGroup>(lanes.data, i);
    }
    UNROLL for (int j = 0; j < kGroup; ++j) {
      if (PrefetchesSlots) prefetch(states, slots[i + j + kSlotsAhead] * kSize<State>);
      add_row(i + j, slots[i + j]);
    }
  }
  for (; i < lanes.count; ++i) add_row(i, slots[i]);
}

// The last state of a row may read into the next row. Those lanes are never written out.
template <class State>
void add(const Lanes& given, const Slot* slots, const Settings& given_settings, void* table) {
  constexpr int L = kStateLanes<State>;
  const Settings settings = given_settings;
  State* const states = static_cast<State*>(table);
  if (L < kLanes<Index> || given.width <= L) {
    if (given.prefetches_slots) return add_narrow<State, true>(given, slots, settings, states);
    return add_narrow<State, false>(given, slots, settings, states);
  }
  const Lanes lanes = given;
  const Index ld = ceil_div(lanes.width, L);
  for (Index i = 0; i < lanes.count; ++i) {
    State* const row = states + slots[i] * ld;
    const Index later = slots[i + kSlotsAhead / 4] * ld;
    const Index position = kNeedsPositions<State> ? lanes.positions[i] : 0;
    prefetch_rows<1>(lanes.data, i);
    for (Index j = 0; j < ld; ++j) {
      if (lanes.prefetches_slots) prefetch(states, (later + j) * kSize<State>);
      row[j].add(load<typename State::V>(lanes.values + i * lanes.width + j * L), position,
                 settings);
    }
  }
}

template <class State, class Key, class T, bool PrefetchesSlots>
bool add_vector_of(const KeyedVector& vector, Index at, State* table) {
  using U = std::make_unsigned_t<Key>;
  constexpr int kGroup = kLineBytes / max(kSize<Key>, kSize<T>);
  const U* const keys = static_cast<const U*>(vector.keys) + at;
  const T* const values = static_cast<const T*>(vector.values) + at;
  const U last = U(vector.segments - 1);
  U outside = 0;
  // A checked copy of the keys, since another thread may write to the caller's array.
  alignas(64) Slot slots[kIdBatch];
  for (Index i = 0; i < kIdBatch; ++i) {
    const U key = keys[i];
    outside |= key | (last - key);
    slots[i] = Slot(key);
  }
  if (Key(outside) < 0) return false;

  State* replicas[kReplicas];
  for (Index r = 0; r < kReplicas; ++r) replicas[r] = table + r * vector.replica_slots;
  for (Index i = 0; i < kIdBatch; i += kGroup) {
    prefetch(keys + i, tuning::kPrefetchBytes);
    prefetch(values + i, tuning::kPrefetchBytes);
    UNROLL for (int j = 0; j < kGroup; ++j) {
      if (PrefetchesSlots) prefetch(table, Slot(keys[i + j + kSlotsAhead]) * kSize<State>);
      replicas[j % kReplicas][slots[i + j]].add(double(load<T>(values + i + j)), 0, {});
    }
  }
  return true;
}

template <class State>
bool add_vector(const KeyedVector& vector, Index at, void* table) {
  State* const states = static_cast<State*>(table);
  const auto with_types = [&](auto key, auto value) {
    using Key = decltype(key);
    using T = decltype(value);
    if (vector.prefetches_slots) return add_vector_of<State, Key, T, true>(vector, at, states);
    return add_vector_of<State, Key, T, false>(vector, at, states);
  };
  const auto with_key = [&](auto key) {
    return vector.has_float32_values ? with_types(key, float()) : with_types(key, double());
  };
  return vector.has_int32_keys ? with_key(std::int32_t()) : with_key(Index());
}

template <class State>
constexpr decltype(StateKernels::add_vector) vector_kernel() {
  if constexpr (std::is_same_v<typename State::V, double>) return add_vector<State>;
  return nullptr;
}

template <class State>
void add_runs(const Lanes& lanes, const int* ends, const Settings& given, void* table) {
  const Settings settings = given;
  const Index* const values = lanes.values;
  const Index* const positions = lanes.positions;
  const Index count = lanes.count;
  const Index step = kStateLanes<State> == 1 ? 1 : lanes.width;
  State* slot = static_cast<State*>(table);
  for (Index i = 0; i < count; ++slot, ++ends) {
    State state = *slot;
    for (const Index end = *ends; i < end; ++i) {
      const Index position = kNeedsPositions<State> ? positions[i] : 0;
      state.add(load<typename State::V>(values + i * step), position, settings);
    }
    *slot = state;
  }
}

template <class State>
void merge(void* states, const void* later, Index count) {
  State* __restrict const into = static_cast<State*>(states);
  for (Index i = 0; i < count; ++i) into[i].merge(static_cast<const State*>(later)[i]);
}

template <class V>
constexpr bool kHoldsDoubles = std::is_same_v<V, Vec<double, sizeof(V) / sizeof(double)>>;

// Which of two NaNs a sum keeps depends on how its loop was compiled, and so on the thread count.
template <class V>
INLINE V with_one_nan(V x) {
  if constexpr (kHoldsDoubles<V>) return x == x ? x : splat<V>(__builtin_nan(""));
  return x;
}

template <class State>
void finish(const void* table, Index rows, Index width, const Settings& given,
            Index* __restrict results) {
  constexpr int L = kStateLanes<State>;
  const Settings settings = given;
  const Index step = L == 1 ? 1 : width;
  const State* state = static_cast<const State*>(table);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < step; j += L)
      store(results + i * step + j, with_one_nan(state++->result(settings)));
  }
}

template <class State>
constexpr StateKernels kKernels = {
    kStateLanes<State>, sizeof(State), kHoldsDoubles<typename State::V>, kNeedsPositions<State>,
    clear<State>,       add<State>,    vector_kernel<State>(),           add_runs<State>,
    merge<State>,       finish<State>};

template <int L>
const StateKernels* choose(const SegmentProblem& p) {
  const bool gives_floats = is_float(p.out_number);
  switch (p.reduction) {
    case Reduction::kSum:
    case Reduction::kCount:
      if (gives_floats) return &kKernels<Total<L, double, Sum>>;
      return &kKernels<Total<L, std::uint64_t, Sum>>;
    case Reduction::kProd:
      if (gives_floats) return &kKernels<Total<L, double, Product>>;
      return &kKernels<Total<L, std::uint64_t, Product>>;
    case Reduction::kMean:
    case Reduction::kSqrtN:
      if (is_float(p.number) || p.count > INT32_MAX) return &kKernels<Average<L>>;
      return &kKernels<IntegerAverage<L>>;
    case Reduction::kVariance:
    case Reduction::kDeviation:
      return &kKernels<Variance<L>>;
    case Reduction::kFirst:
    case Reduction::kLast:
      return &kKernels<Latest<L>>;
    case Reduction::kMax:
    case Reduction::kMin:
      if (is_float(p.number) || bytes_of(p.number) < 8) return &kKernels<Highest<L>>;
      return &kKernels<FirstHighest<L>>;
    default:
      return &kKernels<FirstHighest<L>>;
  }
}

}  // namespace

const StateKernels& state_kernels(const SegmentProblem& p, Index width) {
  // The narrowest vector that holds a whole row, or else the widest.
  return *with_lanes<kLanes<Index>>(2 * width - 1, [&](auto lanes) { return choose<lanes()>(p); });
}

}  // namespace kernelops::KERNELOPS_ISA
