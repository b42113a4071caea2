// This header is prepended to every .cu file. NVRTC has no standard headers.
//
// A kernel's parameters are pointers, Index or double: CuPy passes a Python int as 64 bits and a
// float as a double, and checks nothing. Threads synchronise only within a warp.

using Index = long long;
using Count = unsigned long long;

#define DEVICE __device__ __forceinline__
#define KERNEL __global__ void __launch_bounds__(256)
// `blocks` must fit a multiprocessor. Without that bound, the compiler spills to fit more blocks.
#define KERNEL_FITTING(blocks) __global__ void __launch_bounds__(256, blocks)
#define UNROLL _Pragma("unroll")

constexpr unsigned kWholeWarp = 0xffffffff;
constexpr Index kLargestIndex = 0x7fffffffffffffff;

// The values are in the same order as in kernelops/_types.py.
enum Reduction { kSum, kMean, kSqrtN, kProd, kMax, kMin };

// A grid-stride loop, so a grid of any size covers all elements.
#define FOR_EACH(i, size)                                                  \
  for (Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x; i < (size); \
       i += Index(gridDim.x) * blockDim.x)
// For a body with warp shuffles: all lanes of the last warp run, so `i` may reach past `size`.
#define FOR_EACH_IN_WARPS(i, size) FOR_EACH(i, ((size) + 31) / 32 * 32)

DEVICE int warp_lane() { return threadIdx.x % 32; }
DEVICE bool outside(Index i, Index size) { return Count(i) >= Count(size); }
DEVICE double infinity() { return __longlong_as_double(0x7ff0000000000000); }
DEVICE double not_a_number() { return __longlong_as_double(0x7ff8000000000000); }

// CuPy compiles with -ftz=true, so a comparison takes a subnormal float for 0. A kernel that only
// selects compares order_of(x) instead, which orders all numbers but NaN, with -0 equal to +0.
template <class T>
DEVICE T order_of(T x) {
  return x;
}
DEVICE int order_of(float x) {
  int bits;
  memcpy(&bits, &x, sizeof x);
  return bits < 0 ? -(bits & 0x7fffffff) : bits;
}

// V numbers that move in one instruction, up to 16 bytes.
template <class T, int V>
struct alignas(V * sizeof(T) < 16 ? V * sizeof(T) : 16) Pack {
  T at[V];
};

// The `value` of another lane. The whole warp must call it.
template <class T>
DEVICE T from_lane(T value, int lane) {
  unsigned words[sizeof(T) / 4];
  memcpy(words, &value, sizeof(T));
  UNROLL for (unsigned& word : words) word = __shfl_sync(kWholeWarp, word, lane);
  memcpy(&value, words, sizeof(T));
  return value;
}

// The largest value in each group of `Lanes` lanes. None may be NaN.
template <int Lanes, class T>
DEVICE T largest_in_group(T value) {
  UNROLL for (int distance = Lanes / 2; distance; distance /= 2) {
    const T other = from_lane(value, warp_lane() ^ distance);
    value = other > value ? other : value;
  }
  return value;
}

// A bit for each lane that holds the same value. The whole warp must call it.
DEVICE unsigned lanes_with(Count value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
  return 1u << warp_lane();  // Before sm_70 there is no __match_any_sync: each lane acts alone.
#else
  return __match_any_sync(kWholeWarp, value);
#endif
}

DEVICE int first_of(unsigned lanes) { return __ffs(lanes) - 1; }

template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re, im;
  Complex() = default;
  DEVICE Complex(R real, R imaginary = 0) : re(real), im(imaginary) {}
  DEVICE Complex operator*(Complex z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }
};

// Ids in any of the formats of kernelops/_gpu/ids.py.
struct Ids {
  enum { kCounting, kInt32, kInt64, kUint64 };
  const void* data;
  Index format;

  DEVICE Index operator[](Index i) const {
    if (format == kCounting) return i;
    if (format == kInt32) return static_cast<const int*>(data)[i];
    const Index id = static_cast<const Index*>(data)[i];
    return format == kUint64 && id < 0 ? kLargestIndex : id;
  }
};

// What an average divides the sum of `size` rows by.
template <class R>
DEVICE R divisor(Index reduction, R size) {
  return reduction == kMean ? size : reduction == kSqrtN ? sqrt(size) : R(1);
}

// The sum within an average of doubles could overflow, and to scale all its terms down would lose
// the subnormal ones. So only the huge terms are scaled, exactly, and summed separately.
constexpr double kShrink = 0x1p-64, kGrow = 0x1p64;
DEVICE bool is_huge(double x) { return x > 0x1p900 || x < -0x1p900; }

// Counts the id at position i into `sizes`. A run of equal ids costs two atomics at most: its last
// id adds the run's end position, and its first id subtracts the start position.
DEVICE void count_id(Ids ids, Index i, Index count, Index limit, Count* sizes) {
  const Index id = ids[i];
  const bool starts = i == 0 || ids[i - 1] != id;
  const bool ends = i + 1 == count || ids[i + 1] != id;
  if ((starts || ends) && !outside(id, limit))
    atomicAdd(sizes + id, Count((ends ? i + 1 : 0) - (starts ? i : 0)));
}

// Whether an unsorted key is an error. With `drops`, a negative key only drops its row.
DEVICE bool is_bad_key(Index key, Index segments, Index drops) {
  return key >= segments || (key < 0 && !drops);
}
