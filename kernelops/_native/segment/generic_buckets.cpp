// The generic kernel for narrow rows with keys in any order, where one table would not fit the
// caches. Each chunk of the input is first dealt into buckets by key. Then each bucket collects its
// piece of every chunk, in order, into a table that stays in L2.
//
//   chunk 0: [ bucket 0 | bucket 1 | ... ]   chunk 1: [ bucket 0 | bucket 1 | ... ]   ...
//
// Stripes of keys go to buckets round-robin, so these share the work even where ids come in order
// of frequency, or from one part of the range.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/generic.h"
#include "segment/move_rows.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using ShortSlot = std::uint16_t;
using Position = std::uint32_t;
constexpr Index kMaxBucketKeys = 1 << 16;
// Narrow stripes spread frequent ids over more threads, and wide ones are written faster.
constexpr int kNarrowStripeBits = 4, kWideStripeBits = 8;

class Buckets {
 public:
  Buckets(const SegmentProblem& p, Index stretches)
      : p_(p),
        panel_(p, 0),
        stripe_bits_(suits_tables(p) ? kNarrowStripeBits : kWideStripeBits),
        stripe_keys_(1 << stripe_bits_) {
    const Index for_threads = max(p.segments / (3 * thread_count()), stripe_keys_);
    const Index keys =
        min(min(tuning::kBucketTableBytes / panel_.slot_bytes(), kMaxBucketKeys), for_threads);
    while (keys << bucket_bits_ < p.segments && 1 << bucket_bits_ < tuning::kMaxBuckets)
      ++bucket_bits_;
    buckets_ = 1 << bucket_bits_;
    stretch_chunks_ = ceil_div(p.count, stretches * max(tuning::kChunkRows, 128 * buckets_));
    chunks_ = stretches * stretch_chunks_;
    // Contiguous, unweighted, ungathered rows are copied to their bucket. Others go by position.
    const bool copies = !is_gathered(p) && !p.weights && (p.column_stride == 1 || p.width == 1);
    row_bytes_ = copies ? p.width * bytes_of(p.number) : 0;
    has_positions_ = !copies || panel_.needs_positions();
    starts_.resize(chunks_ * (buckets_ + 1) * kSize<Position>);
    slots_.resize(p.count * kSize<ShortSlot>);
    positions_.resize(has_positions_ ? p.count * kSize<Position> : 0);
    rows_.resize(p.count * row_bytes_);
  }

  bool run() const {
    return parallel_all(chunks_, [&](Index chunk) { return deal(chunk); }) &&
           parallel_all(buckets_, [&](Index bucket) { return collect(bucket); });
  }

 private:
  // A counting sort of one chunk. Dropped rows go to one more bucket, which nobody collects.
  bool deal(Index chunk) const {
    const Index begin = p_.count * chunk / chunks_;
    const Index size = p_.count * (chunk + 1) / chunks_ - begin;
    // A checked copy of the keys, since another thread may write to the caller's array.
    Slot* const codes = static_cast<Slot*>(thread_workspace(size * kSize<Slot>));
    Position next[tuning::kMaxBuckets + 1];
    fill(next, buckets_ + 1, Position(0));
    for (Index at = 0; at < size; at += kIdBatch) {
      const Index count = min(kIdBatch, size - at);
      if (!read_codes(begin + at, count, codes + at)) return false;
    }
    count_buckets(begin, size, codes, next);
    Position* const starts = starts_.as<Position>() + chunk * (buckets_ + 1);
    Position start = Position(begin);
    for (Index bucket = 0; bucket <= buckets_; ++bucket) {
      starts[bucket] = start;
      start += std::exchange(next[bucket], start);
    }
    ShortSlot* const slots = slots_.as<ShortSlot>();
    char* const rows = rows_.as<char>();
    Position* const positions = has_positions_ ? positions_.as<Position>() : nullptr;
    const auto enter = [=, &next](Index i) INLINED {
      const Slot code = codes[i];
      const Index to = next[code >> 16]++;
      slots[to] = ShortSlot(code);
      if (positions) positions[to] = Position(begin + i);
      return to;
    };
    const Index row_bytes = row_bytes_;
    if (!row_bytes) {
      for (Index i = 0; i < size; ++i) enter(i);
      return true;
    }
    const Index stride = p_.stride * bytes_of(p_.number);
    const char* const data = static_cast<const char*>(p_.data) + begin * stride;
    move_rows(
        size, row_bytes, [=](Index i) { return data + i * stride; },
        [=](Index i) INLINED { return rows + enter(i) * row_bytes; });
    return true;
  }

  // Also prefetches the rows and their destinations: the hardware follows only a few streams.
  void count_buckets(Index begin, Index size, const Slot* codes, Position* sizes) const {
    constexpr int kGroup = 8;
    const Index row_bytes = row_bytes_;
    const Index stride = row_bytes ? p_.stride * bytes_of(p_.number) : 0;
    const void* const data = p_.data;
    const void* const slots = slots_.as<char>();
    const void* const rows = rows_.as<char>();
    const void* const positions = positions_.as<char>();
    Index i = 0;
    for (; i + kGroup <= size; i += kGroup) {
      const Index at = begin + i;
      prefetch<kToL2>(slots, at * kSize<ShortSlot>);
      if (has_positions_) prefetch<kToL2>(positions, at * kSize<Position>);
      for (Index byte = 0; byte < kGroup * row_bytes; byte += kLineBytes) {
        prefetch<kToL2>(rows, at * row_bytes + byte);
        prefetch<kToL2>(data, at * stride + byte);
      }
      UNROLL for (int j = 0; j < kGroup; ++j) { ++sizes[codes[i + j] >> 16]; }
    }
    for (; i < size; ++i) ++sizes[codes[i] >> 16];
  }

  // The upper half of a code is the bucket, and the lower one the slot in its table.
  template <class I>
  bool encode(const I* keys, Index count, Slot* __restrict codes) const {
    using U = std::make_unsigned_t<I>;
    const Slot buckets = Slot(buckets_);
    const Slot bits = Slot(bucket_bits_);
    const Slot stripe_bits = stripe_bits_, within_stripe = stripe_keys_ - 1;
    const U last = U(p_.segments - 1);
    U negative = 0;
    U too_large = 0;
    for (Index i = 0; i < count; ++i) {
      const U key = U(keys[i]);
      negative |= key;
      too_large |= (last - key) & ~key;
      const Slot stripe = Slot(key) >> stripe_bits;
      const Slot slot = stripe >> bits << stripe_bits | (Slot(key) & within_stripe);
      const Slot code = (stripe & (buckets - 1)) << 16 | slot;
      codes[i] = Slot(key >> (8 * sizeof(U) - 1)) ? buckets << 16 : code;
    }
    return I(too_large) >= 0 && (p_.grouping == Grouping::kUnsorted || I(negative) >= 0);
  }

  bool read_codes(Index at, Index count, Slot* codes) const {
    Index rows[kIdBatch];
    if (is_gathered(p_) && !read_rows(p_, at, count, nullptr, rows)) return false;
    if (p_.keys.format == Ids::kInt32)
      return encode(static_cast<const std::int32_t*>(p_.keys.data) + at, count, codes);
    return encode(static_cast<const Index*>(p_.keys.data) + at, count, codes);
  }

  bool collect(Index bucket) const {
    const Index stripes = ceil_div(ceil_div(p_.segments, stripe_keys_) - bucket, buckets_);
    const Slot spare = Slot(stripes * stripe_keys_);
    const Index bytes = round_up((spare + kSpareSlots) * panel_.slot_bytes(), kLineBytes);
    char* const table =
        static_cast<char*>(thread_workspace(chunks_ > stretch_chunks_ ? 2 * bytes : bytes));
    for (Index chunk = 0; chunk < chunks_; chunk += stretch_chunks_) {
      if (!fill_table(bucket, chunk, spare, chunk ? table + bytes : table)) return false;
      if (chunk) panel_.merge(table, table + bytes, spare);
    }
    for (Index stripe = 0; stripe < stripes; ++stripe) {
      const Index first = (stripe * buckets_ + bucket) * stripe_keys_;
      const char* const states = table + stripe * stripe_keys_ * panel_.slot_bytes();
      panel_.write(states, min(stripe_keys_, p_.segments - first), first);
    }
    return true;
  }

  // Fills `table` from the bucket's rows in the stretch_chunks_ chunks from `first_chunk` on.
  bool fill_table(Index bucket, Index first_chunk, Slot spare, char* table) const {
    panel_.clear(table, spare + kSpareSlots);
    alignas(64) Slot slots[kIdBatch + kSlotsAhead] = {};
    alignas(64) Index positions[kIdBatch];
    for (Index chunk = first_chunk; chunk < first_chunk + stretch_chunks_; ++chunk) {
      const Position* const piece = starts_.as<Position>() + chunk * (buckets_ + 1) + bucket;
      const Index step = chunk + 1 < chunks_ ? piece[buckets_ + 1] - piece[0] : 0;
      for (Index at = piece[0]; at < piece[1]; at += panel_.batch_rows()) {
        const Index count = min(panel_.batch_rows(), piece[1] - at);
        for (Index i = 0; i < count; ++i) slots[i] = slots_.as<ShortSlot>()[at + i];
        if (has_positions_) {
          for (Index i = 0; i < count; ++i) positions[i] = positions_.as<Position>()[at + i];
        }
        const char* const copy = row_bytes_ ? rows_.as<char>() + at * row_bytes_ : nullptr;
        // While these rows are added, the same part of the next chunk's piece is prefetched.
        const Stream later_slots = {slots_.as<ShortSlot>() + at, kSize<ShortSlot>,
                                    step * kSize<ShortSlot>};
        const Stream rows = {copy, row_bytes_, step * row_bytes_};
        if (!panel_.add({0, positions, rows, later_slots}, count, slots, spare, table))
          return false;
      }
    }
    return true;
  }

  const SegmentProblem& p_;
  const Panel panel_;
  const Slot stripe_bits_, stripe_keys_;
  int bucket_bits_ = 0;
  Index buckets_, stretch_chunks_, chunks_, row_bytes_;
  bool has_positions_;
  Scratch starts_, slots_, positions_, rows_;
};

}  // namespace

bool suits_buckets(const SegmentProblem& p) {
  const bool is_narrow = p.width * bytes_of(p.number) <= tuning::kScatterRowBytes &&
                         p.width <= tuning::kColumnMajorPanel;
  const Index max_segments =
      min(tuning::kKeysPerRow * p.count, tuning::kMaxBuckets * kMaxBucketKeys);
  return is_narrow && p.count <= UINT32_MAX && p.segments <= max_segments;
}

bool reduce_generic_in_buckets(const SegmentProblem& p, Index stretches) {
  return Buckets(p, stretches).run();
}

}  // namespace kernelops::KERNELOPS_ISA
