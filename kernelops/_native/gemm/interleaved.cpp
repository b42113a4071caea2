// Batches of tiny products. The batch is transposed, so that each lane has a product of its own
// and no lane is idle, whatever the sizes and layouts.
#include "core/blocks.h"
#include "gemm/kernels.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

constexpr int kVectors = 4;

// Each real of `p` is kVectors vectors, one lane for each product.
template <class T, int Parts>
void multiply_group(const Block<T>& p, const T* a, const T* b, T* c) {
  using V = Vec<T>;
  constexpr int L = kLanes<T>, G = kVectors * L, N = kVectors / Parts;
  const T a_sign = p.a.conjugate ? -1 : 1, b_sign = p.b.conjugate ? -1 : 1;
  const Index m = p.m, k = p.k, n = p.n;
  const Index a_row = p.a.outer * G, a_step = p.a.inner * G, b_row = p.b.outer * G,
              b_step = p.b.inner * G;
  for (Index i = 0; i < m; ++i)
    for (Index j = 0; j < n; ++j, c += Parts * G)
      for (int lane = 0; lane < G; lane += N * L) {
        V sums[N][Parts * Parts] = {};
        const T *x = a + i * a_row + lane, *y = b + j * b_row + lane;
        for (Index l = 0; l < k; ++l) {
          UNROLL for (int v = 0; v < N; ++v) {
            UNROLL for (int q = 0; q < Parts * Parts; ++q) sums[v][q] +=
                load<V>(x + l * a_step + q / 2 * G + v * L) *
                load<V>(y + l * b_step + q % 2 * G + v * L);
          }
        }
        UNROLL for (int v = 0; v < N; ++v) {
          if constexpr (Parts == 2) {
            sums[v][0] -= sums[v][3] * (a_sign * b_sign);
            store(c + G + lane + v * L, sums[v][1] * b_sign + sums[v][2] * a_sign);
          }
          store(c + lane + v * L, sums[v][0]);
        }
      }
}

}  // namespace

template <class T>
void multiply_lanes(const Block<T>& p, const BatchAxis& batch) {
  constexpr Index G = kVectors * kLanes<T>;
  const Index a_size = p.m * p.k * p.parts, b_size = p.k * p.n * p.parts,
              c_size = p.m * p.n * p.parts;
  T* const a = static_cast<T*>(thread_workspace((a_size + b_size + c_size) * G * kSize<T>));
  T *const b = a + a_size * G, *const c = b + b_size * G;
  if (batch.size < G) fill(a, (a_size + b_size) * G, T(0));
  for (Index first = 0; first < batch.size; first += G) {
    const Index count = min(G, batch.size - first);
    if (batch.a_step || !first)
      transpose(p.a.data + first * batch.a_step, batch.a_step, a, G, count, a_size, 1);
    if (batch.b_step || !first)
      transpose(p.b.data + first * batch.b_step, batch.b_step, b, G, count, b_size, 1);
    (p.parts == 1 ? multiply_group<T, 1> : multiply_group<T, 2>)(p, a, b, c);
    transpose(c, G, p.c + first * c_size, c_size, c_size, count, 1);
  }
}

template void multiply_lanes(const Block<float>&, const BatchAxis&);
template void multiply_lanes(const Block<double>&, const BatchAxis&);

}  // namespace kernelops::KERNELOPS_ISA
