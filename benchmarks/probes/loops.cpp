// Loops that run at one core's limits. They are built for the machine at hand, and share nothing
// with the kernels. Each returns the amount of work that it did.
#include <cstdint>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif
typedef float Vector __attribute__((vector_size(kBytes)));
constexpr int kChains = 12, kStreams = 4;

static void stream(Vector* to, Vector value) {
#if defined(__AVX512F__)
  _mm512_stream_ps(reinterpret_cast<float*>(to), value);
#elif defined(__AVX__)
  _mm256_stream_ps(reinterpret_cast<float*>(to), value);
#elif defined(__SSE2__)
  _mm_stream_ps(reinterpret_cast<float*>(to), value);
#else
  *to = value;
#endif
}

template <class Visit>
static double sweep(Vector* data, std::int64_t bytes, std::int64_t passes, Visit visit) {
  const std::int64_t length = (bytes / kBytes / kStreams - 2) / 2 * 2;
  for (std::int64_t pass = 0; pass < passes; ++pass) {
    for (std::int64_t i = 0; i < length; i += 2)
      for (int s = 0; s < 2 * kStreams; ++s) visit(s, data + s / 2 * length + i + s % 2);
    asm volatile("" ::: "memory");
  }
  return double(passes * length * kStreams * kBytes);
}

extern "C" double multiply_add(Vector* data, std::int64_t, std::int64_t passes) {
  Vector chains[kChains];
  const Vector factor = data[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = data[i];
  for (std::int64_t pass = 0; pass < passes; ++pass)
    for (Vector& chain : chains) chain = chain * factor + factor;
  for (int i = 0; i < kChains; ++i) data[i] = chains[i];
  return double(passes) * kChains * 2 * (kBytes / 4);
}

extern "C" double read_bytes(Vector* data, std::int64_t bytes, std::int64_t passes) {
  Vector sums[2 * kStreams] = {};
  const double done = sweep(data, bytes, passes, [&](int s, Vector* at) { sums[s] += *at; });
  for (int s = 0; s < 2 * kStreams; ++s) data[s] = sums[s];
  return done;
}

extern "C" double write_bytes(Vector* data, std::int64_t bytes, std::int64_t passes) {
  const Vector value = data[0] + 1;  // Some processors write zeros faster.
  return sweep(data, bytes, passes, [=](int, Vector* at) { *at = value; });
}

extern "C" double stream_bytes(Vector* data, std::int64_t bytes, std::int64_t passes) {
  const Vector value = data[0] + 1;
  return sweep(data, bytes, passes, [=](int, Vector* at) { stream(at, value); });
}
