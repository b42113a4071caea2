// Cuts products into blocks for the threads. Rows, columns and batches are cut to suit the thread
// count; the inner axis, whose cuts change the rounding, is cut by the shape alone.
#include "core/blocks.h"
#include "core/pool.h"
#include "gemm/plan.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T>
Index estimate_cycles(const Block<T>& p) {
  const double m = double(p.m * p.parts), n = double(p.n * p.parts), k = double(p.k);
  // L2 gives about 32 bytes a cycle, however wide the vectors are.
  constexpr double moved = min(kLanes<T>, 32 / kSize<T>);
  const double cycles = m * n * k / (2 * kLanes<T>)+((m + n) * k + m * double(p.n)) / moved + 16;
  return cycles < 1e18 ? Index(cycles) : Index(1e18);
}

template <class T>
void run_engine(Engine engine, const Block<T>& p) {
  if (engine == Engine::kHeld) return multiply_held(p);
  if (engine == Engine::kStreamed) return multiply_streamed(p);
  if (engine == Engine::kDots) return multiply_dots(p);
  multiply_blocked(p);
  if (p.write == Write::kStream) fence_non_temporal_stores();
}

// p.whole_n is already that of the engine's block.
template <class T>
void run_path(Path path, const Block<T>& p) {
  if (!path.swapped) return run_engine(path.engine, p);
  Block<T> turned = {p.b, p.a, p.c, p.c_row, p.n, p.k, p.m, p.parts, Write::kSet, p.whole_n};
  if (p.c_row == p.parts) return run_engine(path.engine, turned);  // one column is one row
  const Index number = p.parts * kSize<T>;
  const Index step =
      even_step(max(p.m, p.n), tuning::kTransposedBytes / (min(p.m, p.n) * number), 48);
  const Index rows = min(turned.m, step), columns = min(turned.n, step);
  const Scratch buffer(rows * padded<T>(columns * p.parts) * kSize<T>);
  for (Index row = 0; row < turned.m; row += rows)
    for (Index column = 0; column < turned.n; column += columns) {
      Block<T> part = turned.rows(row, min(rows, turned.m - row))
                          .columns(column, min(columns, turned.n - column));
      part.c = buffer.as<T>(), part.c_row = padded<T>(columns * p.parts);
      run_engine(path.engine, part);
      transpose(part.c, part.c_row, p.c + column * p.c_row + row * p.parts, p.c_row, part.m, part.n,
                p.parts);
    }
}

// Cutting a long inner axis gives threads work where the result is small, and shortens the sums.
template <class T>
Index count_pieces(Path path, const Block<T>& p, Index tasks) {
  const Index few = min(p.m, p.n), many = max(p.m, p.n);
  Index depth = max(256, 4 * many);
  if (path.engine == Engine::kStreamed || path.engine == Engine::kHeld) depth = 64 * (few + 2);
  if (path.engine == Engine::kDots) depth = max(2048 / p.parts, 4 * many);
  const Index limit =
      min(min(tasks, p.k / depth), 1 + tuning::kPiecesBytes / (p.m * p.n * p.parts * kSize<T>));
  Index pieces = 1;
  while (2 * pieces <= min(limit, tuning::kMaxPieces)) pieces *= 2;
  return pieces;
}

struct Grid {
  Index rows, columns;  // of one task
};

template <class T>
Grid cut_result(Path path, const Block<T>& p, Index tasks) {
  if (tasks <= 1) return {p.m, p.n};
  const Index line = kLineBytes / (p.parts * kSize<T>);
  const auto cut = [](Index size, Index ways, Index multiple) {
    return round_up(ceil_div(size, ways), multiple);
  };
  if (path.engine != Engine::kBlocked || path.swapped)
    return (path.engine == Engine::kBlocked ? p.m > p.n : path.swapped)
               ? Grid{cut(p.m, tasks, max(line, 4)), p.n}
               : Grid{p.m, cut(p.n, tasks, max(line, 4))};
  // Every cut of the rows packs b once more, which counts only where k is long.
  const Index panel = tuning::kPanelVectors * kLanes<T> / p.parts;
  if (p.k * p.parts <= 16 && p.m >= 4 * tasks) return {cut(p.m, tasks, 1), p.n};
  Index down = 1, across = 1;
  for (Index left = tasks; left > 1; left = ceil_div(left, 2))
    (p.n * p.parts / across >= min(2 * p.m / down, 512) && p.n / across >= 2 * panel ? across
                                                                                     : down) *= 2;
  return {cut(p.m, down, 1), cut(p.n, across, max(panel, line))};
}

template <class T>
void add_pieces(T* out, const T* others, Index size, Index ld, Index count) {
  parallel_ranges(size, round_up(tuning::kTaskBytes / kSize<T> / (count + 1), 64),
                  [=](Index begin, Index end) {
                    for_each_vector<T>(end - begin, [=](Index j, auto get, auto put) {
                      Vec<T> sum = get(others + begin + j);
                      for (Index piece = 1; piece < count; ++piece)
                        sum += get(others + piece * ld + begin + j);
                      put(out + begin + j, sum + get(out + begin + j));
                    });
                  });
}

template <class T>
void multiply(Path path, Block<T> p, Index cycles, Index threads) {
  if (cycles < 2 * tuning::kTaskCycles) return run_path(path, p);
  const Index size = p.m * p.n * p.parts, worthwhile = cycles / tuning::kTaskCycles;
  if (path.engine == Engine::kBlocked && !path.swapped && p.k <= 64 &&
      size * kSize<T> > tuning::kNonTemporalBytes && p.c_row * kSize<T> % kLineBytes == 0 &&
      Index(p.c) % kLineBytes == 0)
    p.write = Write::kStream;
  const Index pieces = count_pieces(path, p, worthwhile),
              depth = round_up(ceil_div(p.k, pieces), 16);
  // More tasks than threads even out a slow core, but each has its own set-up.
  const Index tasks =
      threads == 1
          ? 1
          : min(worthwhile, threads * clamp(worthwhile / (tuning::kSpareTaskWeight * threads), 1,
                                            tuning::kMaxTasksPerThread));
  const Grid grid = cut_result(path, p, ceil_div(tasks, pieces));
  const Index down = ceil_div(p.m, grid.rows), across = ceil_div(p.n, grid.columns);
  const Index used = ceil_div(p.k, depth), ld = padded<T>(size);
  const Scratch others((used - 1) * ld * kSize<T>);
  const auto run_task = [&](Index task) {
    const Index piece = task / (down * across), row = task % down * grid.rows,
                column = task / down % across * grid.columns;
    Block<T> block = p.depths(piece * depth, min(depth, p.k - piece * depth));
    if (piece) block.c = others.as<T>() + (piece - 1) * ld;
    run_path(path, block.rows(row, min(grid.rows, p.m - row))
                       .columns(column, min(grid.columns, p.n - column)));
  };
  parallel_for(used * down * across, run_task);
  if (used > 1) add_pieces(p.c, others.as<T>(), size, ld, used - 1);
}

}  // namespace

// Products that are long on every axis, where packing costs nothing and any good kernel is at the
// processor's peak. kernelops/_cpu/blas.py decides whether NumPy's BLAS takes them.
bool suits_blas(Index m, Index k, Index n, Index item_size) {
  return min(m, n) >= 16 * kLanes<float> && k >= 256 &&
         double(m) * double(k) * double(n) * double(item_size) >= 1e8;
}

template <class T>
void matmul(const Matmul<T>& problem) {
  Block<T> p = {problem.a, problem.b, problem.out, problem.n * problem.parts,
                problem.m, problem.k, problem.n,   problem.parts};
  int axes = problem.batch_axes;
  if (axes && !problem.batch[axes - 1].b_step && p.a.inner == p.parts) {
    // Matrices that share their b, and lie one below the other, are one tall matrix.
    const BatchAxis& last = problem.batch[axes - 1];
    if (p.m == 1) p.a.outer = last.a_step;
    if (last.a_step == p.m * p.a.outer) p.m *= last.size, --axes;
  }
  const BatchAxis last = axes ? problem.batch[axes - 1] : BatchAxis{1, 0, 0};
  const Path path = choose_path(p, last.size);
  if (path.swapped) p.whole_n = p.m;
  const Index cycles = estimate_cycles(p), threads = thread_count();
  if (!axes) return multiply(path, p, cycles, threads);

  Index count = 1;
  for (int axis = 0; axis < axes; ++axis) count *= problem.batch[axis].size;
  const bool one_at_a_time =
      count < 4 * threads && count % threads && cycles >= 8 * tuning::kTaskCycles;
  const Index step =
      one_at_a_time
          ? count
          : round_up(max(count / tuning::kMaxTasks, ceil_div(tuning::kTaskCycles, cycles)),
                     path.engine == Engine::kLanes ? 64 : 1);
  const bool small =
      path.engine == Engine::kBlocked && !path.swapped && !one_at_a_time && is_small(p);
  parallel_ranges(count, step, [&](Index begin, Index end) {
    for (BatchAxis run = last; begin < end; begin += run.size) {
      Block<T> block = p;
      Index rest = begin;
      for (int axis = axes - 1; axis >= 0; rest /= problem.batch[axis--].size) {
        const BatchAxis& along = problem.batch[axis];
        block.a.data += rest % along.size * along.a_step,
            block.b.data += rest % along.size * along.b_step;
      }
      block.c += begin * p.m * p.c_row;
      run.size = min(end - begin, last.size - begin % last.size);
      if (path.engine == Engine::kLanes || small) {
        (small ? multiply_small<T> : multiply_lanes<T>)(block, run);
        continue;
      }
      for (Index i = 0; i < run.size; ++i) {
        if (i) block.a.data += run.a_step, block.b.data += run.b_step, block.c += p.m * p.c_row;
        multiply(path, block, cycles, one_at_a_time ? threads : 1);
      }
    }
  });
}

template void matmul(const Matmul<float>&);
template void matmul(const Matmul<double>&);

}  // namespace kernelops::KERNELOPS_ISA
