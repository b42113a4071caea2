// Order statistics: the values of each segment between which its quantiles lie.
#pragma once

#include "core/ids.h"

namespace kernelops {

template <class T>
struct Selection {
  const T* data;
  Index data_rows, stride, width, column_stride;
  // Segment s has the rows at positions[bounds[s]] to positions[bounds[s + 1] - 1].
  const Index* bounds;
  Index segments;
  Ids positions, rows;
  Index position_count;
  bool skips_nan;
  const double* quantiles;  // from 0 to 1, in any order
  Index quantile_count;
  // For each segment and column, the number n of values. For each quantile q, segment and column,
  // the value of rank floor(q * (n - 1)) and the next one. Both are NaN where a NaN is not skipped,
  // and 0 where n is 0.
  Index* counts;
  T *lower, *upper;
};

// Returns false if a position or a row is out of range.
template <class T>
bool select_quantiles(const Selection<T>& problem);

}  // namespace kernelops
