// The table that gives each class of shapes its engine.
#pragma once

#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {

enum class Engine { kBlocked, kStreamed, kHeld, kDots, kLanes };

struct Path {
  Engine engine;
  bool swapped = false;  // the engine computes the transposed result, with b as its a
};

// The first row that holds decides. `batch` is the length of the last batch axis.
template <class T>
Path choose_path(const Block<T>& p, Index batch) {
  constexpr Index L = kLanes<T>;
  const Index parts = p.parts, k = p.k;
  // The engines for few rows take few columns too, turned. Sizes below count reals.
  const bool turn = p.n < p.m || (p.n == p.m && p.b.inner != parts && p.a.inner == parts);
  const Factor<T>&large = turn ? p.a : p.b, &small = turn ? p.b : p.a;
  const Index few = min(p.m, p.n) * parts, many = max(p.m, p.n) * parts, depth = k * parts;
  const bool along_k = large.inner == parts, across_k = large.outer == parts;
  const bool vector = few == parts, complex = parts == 2;
  const bool fills_vectors = 5 * few >= 4 * round_up(few, L);
  const bool fits_level1 = is_small(p);
  const Index vector_operations = fits_level1 ? few * many * k / L : INT64_MAX;
  const auto tiny = [&] {
    const auto dense = [&](const Factor<T>& f, Index size) {
      return min(f.outer, f.inner) > 0 &&
             (size - 1) * f.outer + (k - 1) * f.inner + parts == size * depth;
    };
    return dense(p.a, p.m) && dense(p.b, p.n) && (complex || p.b.outer != 1 || p.n < L) &&
           (few + many) * k + p.m * p.n * parts + few * many * k / 6 <= 48 * L * parts;
  };
  // clang-format off
  // Tiny products in a batch, whose rows would leave lanes idle.
  if (batch >= 2 * L && fits_level1 && tiny())                          return {Engine::kLanes};
  // A vector against rows.
  if (vector && along_k && depth >= L)                                  return {Engine::kDots, turn};
  // Complex vectors against columns, where packing would cost as much as the product.
  if (complex && few <= 4 && across_k && (batch == 1 ? many >= 4 * L : k >= 12))
                                                                        return {Engine::kStreamed, turn};
  // Small products, where any other engine's set-up would show.
  if (batch > 1 ? vector_operations < 2000 : vector_operations < 400 && !vector)
                                                                        return {Engine::kBlocked};
  // A long inner axis against rows, with too few of them to fill a tile's vectors.
  if (along_k && depth >= max(3 * L, 6 * few) &&
      ((few <= L && depth >= 32 * L) || (few <= 4 * L && !fills_vectors) ||
       (many <= 64 && small.inner == parts)))                           return {Engine::kDots, turn};
  // Both factors narrow and long: the one that lies across k is transposed.
  if (small.inner == parts && 2 * many <= L && depth >= 64)             return {Engine::kDots, !turn};
  // Few rows against a factor that is read once, in order.
  if (across_k && few <= 4 && k >= (turn ? 2 : 12))                     return {Engine::kStreamed, turn};
  if (across_k && few <= 32 * parts && k >= 16 && many >= 3 * L && !fits_level1)
                                                                        return {Engine::kHeld, turn};
  // Few columns and a short inner axis: the vectors had better run along m.
  if (turn && few < L && many >= 2 * L && (vector || across_k))         return {Engine::kBlocked, true};
  // A large b that would have to be transposed: a is packed instead.
  if (!turn && along_k && few <= 256 && many >= 2 * few && depth >= max(32, few) && fills_vectors)
                                                                        return {Engine::kBlocked, true};
  // clang-format on
  return {Engine::kBlocked};
}

}  // namespace kernelops::KERNELOPS_ISA
