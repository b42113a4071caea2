// Batches of tiny products, batch-interleaved: the batch is transposed, so that each lane has a
// product of its own and no lane is idle, whatever the sizes and layouts.
#include "core/blocks.h"
#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// The products that are multiplied at once. Four vectors of them hide most of an FMA's latency.
constexpr int kGroupVectors = 4;
template <class T>
constexpr int kGroup = kGroupVectors * kLanes<T>;

// Multiplies kGroup interleaved products: each real of `p` is kGroup adjacent reals in a, b, c.
template <class T, int Parts>
void multiply_group(const Block<T>& p, const T* a, const T* b, T* c) {
  using V = Vec<T>;
  constexpr int L = kLanes<T>;
  constexpr int G = kGroup<T>;
  constexpr int NV = kGroupVectors / Parts;
  const ComplexSigns<T> signs(p);
  const Index m = p.m;
  const Index k = p.k;
  const Index n = p.n;
  const Index a_outer = p.a.outer * G;
  const Index a_inner = p.a.inner * G;
  const Index b_outer = p.b.outer * G;
  const Index b_inner = p.b.inner * G;
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j, c += Parts * G) {
      for (int lane = 0; lane < G; lane += NV * L) {
        V accumulators[NV][Parts * Parts] = {};  // for each pair of a part of a and one of b
        const T* x = a + i * a_outer + lane;
        const T* y = b + j * b_outer + lane;
        for (Index l = 0; l < k; ++l) {
          UNROLL for (int v = 0; v < NV; ++v) {
            UNROLL for (int q = 0; q < Parts * Parts; ++q) {
              const V from_a = load<V>(x + l * a_inner + q / 2 * G + v * L);
              const V from_b = load<V>(y + l * b_inner + q % 2 * G + v * L);
              accumulators[v][q] += from_a * from_b;
            }
          }
        }
        UNROLL for (int v = 0; v < NV; ++v) {
          V* const sums = accumulators[v];
          if constexpr (Parts == 2) {
            sums[0] -= sums[3] * (signs.a * signs.b);
            store(c + G + lane + v * L, sums[1] * signs.b + sums[2] * signs.a);
          }
          store(c + lane + v * L, sums[0]);
        }
      }
    }
  }
}

}  // namespace

template <class T>
void multiply_interleaved(const Block<T>& p, const BatchAxis& batch) {
  constexpr Index G = kGroup<T>;
  const Index a_size = p.m * p.k * p.parts;
  const Index b_size = p.k * p.n * p.parts;
  const Index c_size = p.m * p.n * p.parts;
  T* const a = static_cast<T*>(thread_workspace((a_size + b_size + c_size) * G * kSize<T>));
  T* const b = a + a_size * G;
  T* const c = b + b_size * G;
  if (batch.size < G) fill(a, (a_size + b_size) * G, T(0));
  for (Index first = 0; first < batch.size; first += G) {
    const Index count = min(G, batch.size - first);
    if (batch.a_step || !first)
      transpose(p.a.data + first * batch.a_step, batch.a_step, a, G, count, a_size, 1);
    if (batch.b_step || !first)
      transpose(p.b.data + first * batch.b_step, batch.b_step, b, G, count, b_size, 1);
    with_parts<T>(p.parts, [&](auto parts) { multiply_group<T, parts()>(p, a, b, c); });
    transpose(c, G, p.c + first * c_size, c_size, c_size, count, 1);
  }
}

template void multiply_interleaved(const Block<float>&, const BatchAxis&);
template void multiply_interleaved(const Block<double>&, const BatchAxis&);

}  // namespace kernelops::KERNELOPS_ISA
