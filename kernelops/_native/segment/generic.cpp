// The steps between a problem's arrays and the states of the generic kernels.
#include "segment/move_rows.h"
#include "segment/states.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// A vector may be read or written past the last lane.
constexpr Index kBufferLanes = tuning::kConvertedLanes + kLanes<float>;

struct Boolean {
  std::uint8_t byte;  // NumPy takes any but 0 as true.
  template <class T>
  explicit operator T() const {
    return T(byte != 0);
  }
};

template <class From, class To>
void convert_all(const void* from, Index count, void* to) {
  const char* __restrict const source = static_cast<const char*>(from);
  char* __restrict const target = static_cast<char*>(to);
  if constexpr (kIsHalf<From>) {
    float floats[tuning::kConvertedLanes];
    convert_row(static_cast<const From*>(from), floats, count);
    convert_all<float, To>(floats, count, to);
  } else if constexpr (kIsHalf<To>) {
    float floats[tuning::kConvertedLanes];
    convert_all<From, float>(from, count, floats);
    convert_row(floats, static_cast<To*>(to), count);
  } else {
    for (Index i = 0; i < count; ++i)
      store(target + i * kSize<To>, To(load<From>(source + i * kSize<From>)));
  }
}

struct Conversions {
  using Convert = void (*)(const void* from, Index count, void* to);
  Convert to_doubles, to_integers, from_lanes;
};

template <class S>
constexpr Conversions kOfFloats = {convert_all<S, double>, nullptr, convert_all<double, S>};
// Narrowing only drops bits, so signed and unsigned integers share it.
template <class S, class Unsigned = S>
constexpr Conversions kOfIntegers = {convert_all<S, double>, convert_all<S, Index>,
                                     convert_all<Index, Unsigned>};

// In the order of Number.
constexpr Conversions kConversions[] = {kOfIntegers<std::int8_t, std::uint8_t>,
                                        kOfIntegers<std::int16_t, std::uint16_t>,
                                        kOfIntegers<std::int32_t, std::uint32_t>,
                                        kOfIntegers<std::int64_t, std::uint64_t>,
                                        kOfIntegers<std::uint8_t>,
                                        kOfIntegers<std::uint16_t>,
                                        kOfIntegers<std::uint32_t>,
                                        kOfIntegers<std::uint64_t>,
                                        kOfFloats<float>,
                                        kOfFloats<double>,
                                        kOfFloats<Float16>,
                                        kOfFloats<BFloat16>,
                                        kOfIntegers<Boolean, std::uint8_t>};
static_assert(std::extent_v<decltype(kConversions)> == sizeof kNumberBytes, "one for each Number");

void widen_all(const void* from, Number number, Index count, bool to_doubles, Index* to) {
  const Conversions& of_number = kConversions[int(number)];
  (to_doubles ? of_number.to_doubles : of_number.to_integers)(from, count, to);
}

void narrow_all(const Index* from, Index count, Number number, void* to) {
  kConversions[int(number)].from_lanes(from, count, to);
}

// Replaces each lane, read as a T, by map(lane). `to` may hold the lanes already.
template <class T, class Map>
INLINE void map_lanes(Lanes& lanes, Index* to, const Map& map) {
  const Index* const from = lanes.values;
  const Index size = lanes.count * lanes.width;
  Index i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) store(to + i, map(load<Vec<T>>(from + i)));
  if (i < size) {
    Vec<T> rest = {};
    for (Index j = i; j < size; ++j) rest[j - i] = load<T>(from + j);
    store(to + i, map(rest));
  }
  lanes.values = to;
}

void rank_lanes(const Settings& settings, Lanes& lanes, Index* to) {
  using V = Vec<Index>;
  const Index flip = settings.rank_flip;
  if (!is_float(settings.number)) {
    if (flip) map_lanes<Index>(lanes, to, [=](V x) { return x ^ flip; });
    return;
  }
  const V nan_rank = splat<V>(settings.skips_nan ? kNoRank : INT64_MAX);
  // Adding 0 makes -0 tie with 0, as argmax and argmin need. Adding -0 changes nothing.
  const double zero = settings.reduction >= Reduction::kArgMax ? 0.0 : -0.0;
  map_lanes<double>(
      lanes, to, [=](Vec<double> x) { return x == x ? order_bits(V(x + zero)) ^ flip : nan_rank; });
}

// Whether doubles that were made from integers are all exact.
bool are_exact(const Lanes& lanes) {
  Index too_large = 0;
  for (Index i = 0; i < lanes.count * lanes.width; ++i)
    too_large |= __builtin_fabs(load<double>(lanes.values + i)) >= 0x1p53;
  return !too_large;
}

Settings settings_of(const SegmentProblem& p) {
  const bool reverses = p.reduction == Reduction::kMin || p.reduction == Reduction::kArgMin;
  const Index flip = (reverses ? Index(-1) : 0) ^ (p.number == Number::kUint64 ? INT64_MIN : 0);
  const Index fill_bits = is_float(p.out_number) ? load<Index>(&p.fill) : p.integer_fill;
  return {p.reduction, p.number, p.skips_nan, p.ddof, p.fill, fill_bits, flip};
}

bool compares(Reduction reduction) {
  return reduction == Reduction::kMax || reduction == Reduction::kMin ||
         reduction >= Reduction::kArgMax;
}

// Whether the reduction's state skips NaNs itself, having no identity to replace them with.
bool skips_by_itself(Reduction reduction) {
  return is_average(reduction) || is_spread(reduction) || reduction == Reduction::kFirst ||
         reduction == Reduction::kLast;
}

}  // namespace

struct Panel::ConversionBuffer {
  alignas(64) Index items[kBufferLanes], values[kBufferLanes];
  alignas(64) Index positions[kIdBatch], rows[kIdBatch];
  Lanes lanes;
};

Index Panel::columns(const SegmentProblem& p) {
  const bool is_column_major = max(p.stride, -p.stride) < max(p.column_stride, -p.column_stride);
  if (is_column_major) return min(p.width, tuning::kColumnMajorPanel);
  const Index panels = ceil_div(p.width, tuning::kPanelColumns);
  return min(p.width, round_up(ceil_div(p.width, panels), kLanes<Index>));
}

Panel::Panel(const SegmentProblem& p, Index column)
    : p_(p),
      column_(column),
      width_(min(columns(p), p.width - column)),
      data_(static_cast<const char*>(p.data) +
            column / p.parts * p.column_stride * bytes_of(p.number)),
      kernels_(state_kernels(p, width_)),
      states_(ceil_div(width_, kernels_.lanes)),
      settings_(settings_of(p)),
      drops_nan_(p.skips_nan && width_ == 1 && skips_by_itself(p.reduction)),
      has_doubles_(is_float(p.number) || kernels_.reads_doubles) {}

// Copies the rows next to each other, into the buffer's items.
bool Panel::gather(const RowSource& source, Index count, ConversionBuffer& s) const {
  if (source.positions) {
    gather_ids(p_.rows, source.positions, count, s.rows);
    if (!all_below(s.rows, count, p_.data_rows)) return false;
  } else if (!read_rows(p_, source.at, count, s.positions, s.rows)) {
    return false;
  }
  const Index item = bytes_of(p_.number);
  const Index row_bytes = width_ * item;
  const Index stride = p_.stride * item;
  const Index piece = p_.column_stride == 1 ? row_bytes : p_.parts * item;
  const Index* const rows = s.rows;
  for (Index j = 0; j * piece < row_bytes; ++j) {
    const char* const from = data_ + j * p_.column_stride * item;
    char* const to = reinterpret_cast<char*>(s.items) + j * piece;
    move_rows(
        count, piece, [=](Index i) { return from + rows[i] * stride; },
        [=](Index i) { return to + i * row_bytes; });
  }
  return true;
}

// Widens contiguous columns, and makes them the rows of the buffer's values.
void Panel::transpose_columns(Index at, Index count, ConversionBuffer& s) const {
  const Index item = bytes_of(p_.number);
  const Index pieces = width_ / p_.parts;
  const char* const first = data_ + at * p_.stride * item;
  const void* columns = first;
  Index ld = p_.column_stride;
  if (item != 8 || has_doubles_ != is_float(p_.number)) {
    columns = s.items;
    ld = count * p_.parts;
    for (Index j = 0; j < pieces; ++j)
      widen_all(first + j * p_.column_stride * item, p_.number, ld, has_doubles_, s.items + j * ld);
  }
  // A transpose only moves bits, so it serves integers too.
  transpose(static_cast<const double*>(columns), ld, reinterpret_cast<double*>(s.values), width_,
            pieces, count, p_.parts);
}

bool Panel::convert_rows(const RowSource& source, Index count, Slot* slots, Slot spare,
                         ConversionBuffer& s) const {
  assert(count <= batch_rows());
  const Index item = bytes_of(p_.number);
  const Index row_bytes = width_ * item;
  const bool has_plain_rows = p_.column_stride == 1 || width_ == 1;
  const bool is_in_order = !source.positions && !is_gathered(p_);
  const bool is_adjacent = is_in_order && has_plain_rows && p_.stride == width_;
  const bool has_plain_columns = is_in_order && !has_plain_rows && p_.stride == p_.parts;
  const bool has_long_rows =
      is_in_order && has_plain_rows && !source.copy.at && width_ >= tuning::kWidenedInPlace;
  const Index stride = p_.stride * item;

  const Index* positions = source.positions ? source.positions : s.positions;
  const void* items = source.copy.at;
  if (is_adjacent && !items) {
    items = data_ + source.at * row_bytes;
  } else if (!items && !has_plain_columns && !has_long_rows) {
    if (!gather(source, count, s)) return false;
    items = s.items;
  }
  const bool has_positions = source.positions || p_.positions.format != Ids::kCounting;
  if (!has_positions && (needs_positions() || p_.weights))
    read_ids({}, source.at, count, s.positions);

  // Only our own buffers may be read past their end.
  const bool is_wide_already = item == 8 && has_doubles_ == is_float(p_.number);
  const Stream own = {s.values, 0, 0};  // a dummy, for when there is nothing to prefetch
  const Stream keys = source.keys.at ? source.keys : own;
  Stream rows = source.copy.at ? source.copy : own;
  if (is_adjacent) {
    rows = {items, row_bytes};
  } else if (has_long_rows) {  // Each row is in another page, where no hardware prefetcher follows.
    rows = {data_ + source.at * stride, row_bytes, count * stride, stride - row_bytes};
  } else if (has_plain_columns && p_.column_stride * row_bytes <= kCpu.l2_bytes / 4) {
    // Short columns end before the hardware prefetcher starts, so prefetch the next panel's.
    rows = {data_ + p_.column_stride * row_bytes / p_.parts + source.at * row_bytes, row_bytes, 0};
  }
  s.lanes = {
      s.values, positions, count, width_, keys, rows, source.table_bytes > kCpu.l2_bytes / 2};
  if (items && is_wide_already && width_ % kernels_.lanes == 0) {
    s.lanes.values = static_cast<const Index*>(items);
  } else {
    if (items) {
      widen_all(items, p_.number, count * width_, has_doubles_, s.values);
    } else if (has_long_rows) {
      for (Index i = 0; i < count; ++i)
        widen_all(data_ + (source.at + i) * stride, p_.number, width_, has_doubles_,
                  s.values + i * width_);
    } else {
      transpose_columns(source.at, count, s);
    }
    store(s.values + count * width_, Vec<Index>{});
  }
  // Converting large integers to double loses their variance. Decline, so that Python shifts them.
  const bool may_round = is_spread(p_.reduction) && item == 8 && !is_float(p_.number);
  if (may_round && !are_exact(s.lanes)) return false;
  using V = Vec<double>;
  const bool counts = p_.reduction == Reduction::kCount;
  if (counts && p_.weights) {  // A weighted count sums the weights of the non-NaN values.
    map_lanes<double>(s.lanes, s.values, [](V x) { return x == x ? splat<V>(1.0) : x; });
  }
  if (p_.weights) weigh(p_.weighs_rows ? s.rows : positions, s.lanes, s.values);

  if (compares(p_.reduction)) {
    rank_lanes(settings_, s.lanes, s.values);
  } else if (counts && !p_.weights) {
    map_lanes<double>(s.lanes, s.values, [](V x) { return (x == x) & 1; });
  } else if (drops_nan_) {
    const Index* const values = s.lanes.values;
    for (Slot i = 0; i < Slot(count); ++i) {
      const double x = load<double>(values + i);
      slots[i] = select(x == x, slots[i], spare + i % kSpareSlots);
    }
  } else if (p_.skips_nan && !skips_by_itself(p_.reduction)) {
    const V identity = splat<V>(p_.reduction == Reduction::kProd ? 1.0 : 0.0);
    map_lanes<double>(s.lanes, s.values, [=](V x) { return x == x ? x : identity; });
  }
  return true;
}

void Panel::weigh(const Index* picks, Lanes& lanes, Index* to) const {
  const Index* const from = lanes.values;
  const Index count = lanes.count;
  const Index heads = p_.heads;
  const Index head_width = p_.width / heads;
  const auto multiply = [&, width = width_](const auto* weights) {
    using Lane = std::conditional_t<std::is_integral_v<std::decay_t<decltype(*weights)>>,
                                    std::uint64_t, double>;
    const auto scale = [=](Index lane, Lane by) { store(to + lane, load<Lane>(from + lane) * by); };
    if (head_width == 1 && width > 1) {
      for (Index i = 0; i < count; ++i) {
        const auto* const own = weights + picks[i] * heads + column_;
        for (Index j = 0; j < width; ++j) scale(i * width + j, own[j]);
      }
      return;
    }
    for (Index first = 0, head = column_ / head_width; first < width; ++head) {
      const Index end = min(width, (head + 1) * head_width - column_);
      if (end - first == 1) {
        for (Index i = 0; i < count; ++i)
          scale(i * width + first, weights[picks[i] * heads + head]);
      } else {
        for (Index i = 0; i < count; ++i) {
          const Lane weight = weights[picks[i] * heads + head];
          for (Index j = first; j < end; ++j) scale(i * width + j, weight);
        }
      }
      first = end;
    }
  };
  if (p_.weight_number == Number::kFloat) {
    multiply(static_cast<const float*>(p_.weights));
  } else if (p_.weight_number == Number::kInt64) {
    multiply(static_cast<const std::uint64_t*>(p_.weights));
  } else {
    multiply(static_cast<const double*>(p_.weights));
  }
  lanes.values = to;
}

bool Panel::add(const RowSource& source, Index count, Slot* slots, Slot spare, char* table) const {
  ConversionBuffer buffer;
  if (!convert_rows(source, count, slots, spare, buffer)) return false;
  kernels_.add(buffer.lanes, slots, settings_, table);
  return true;
}

Index Panel::add_in_place(Index at, Index end, Index replica_slots, Index table_bytes,
                          char* table) const {
  const bool is_vector = p_.width == 1 && p_.stride == 1 && !is_gathered(p_);
  const bool has_floats = p_.number == Number::kFloat || p_.number == Number::kDouble;
  const bool changes_values = p_.weights || p_.skips_nan || p_.reduction == Reduction::kCount;
  if (!kernels_.add_vector || !is_vector || !has_floats || changes_values) return at;
  // With no conversion buffers beside it, a table may fill all of L2 before it is prefetched.
  const bool prefetches_slots = table_bytes > kCpu.l2_bytes;
  const KeyedVector vector = {p_.keys.data,
                              p_.data,
                              p_.segments,
                              replica_slots,
                              p_.keys.format == Ids::kInt32,
                              p_.number == Number::kFloat,
                              prefetches_slots};
  const Index limit = min(end, p_.count - kSlotsAhead);
  // One dropped row suggests more, so stop at the first batch that add_vector rejects.
  while (at + kIdBatch <= limit && kernels_.add_vector(vector, at, table)) at += kIdBatch;
  return at;
}

bool Panel::add_runs(const RowSource& source, Index count, const int* ends, char* table) const {
  assert(can_add_runs());
  ConversionBuffer buffer;
  if (!convert_rows(source, count, nullptr, 0, buffer)) return false;
  kernels_.add_runs(buffer.lanes, ends, settings_, table);
  return true;
}

void Panel::write_rows(const Index* results, Index count, Index part, Index first,
                       const Index* keys) const {
  const Index item = bytes_of(p_.out_number);
  const Index stride = p_.width * item;
  char* const out = static_cast<char*>(p_.out) + part * p_.segments * stride + column_ * item;
  if (!keys && width_ == p_.width)
    return narrow_all(results, count * width_, p_.out_number, out + first * stride);
  alignas(64) char items[tuning::kConvertedLanes * sizeof(Index)];
  narrow_all(results, count * width_, p_.out_number, items);
  const Index row_bytes = width_ * item;
  move_rows(
      count, row_bytes, [&](Index i) { return items + i * row_bytes; },
      [=](Index i) { return out + (keys ? keys[i] : first + i) * stride; });
}

void Panel::write(const char* table, Index slots, Index first, const Index* keys) const {
  alignas(64) Index results[kBufferLanes];
  const Index step = tuning::kConvertedLanes / width_;
  Settings settings = settings_;
  for (Index at = 0; at < slots; at += step) {
    const Index count = min(step, slots - at);
    for (Index part = 0; part < max(p_.moments, 1); ++part) {
      if (p_.moments) settings.output = Output(part + 1);
      kernels_.finish(table + at * slot_bytes(), count, width_, settings, results);
      write_rows(results, count, part, first + at, keys ? keys + at : nullptr);
    }
  }
}

void Panel::write_empty(Index first, Index end) const {
  alignas(64) Index results[tuning::kConvertedLanes];
  const Index step = min(tuning::kConvertedLanes / width_, end - first);
  fill(results, step * width_, settings_.fill_bits);
  for (; first < end; first += step) {
    for (Index part = 0; part < max(p_.moments, 1); ++part)
      write_rows(results, min(step, end - first), part, first, nullptr);
  }
}

}  // namespace kernelops::KERNELOPS_ISA
