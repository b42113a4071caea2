// Orders (key, row) pairs by key, so that an unsorted reduction can run as a sorted one.
#pragma once

#include "core/blocks.h"
#include "core/ids.h"

namespace kernelops {

struct KeyedRows {
  Ids keys, rows;
  Index count;
};

// Drops the pairs whose key is negative; all others are below `key_limit`, and all rows below
// `row_limit`. The order does not depend on the number of threads. The result lies in `storage`.
KeyedRows sort_by_key(const KeyedRows& pairs, Index key_limit, Index row_limit, Scratch& storage);

// Orders the pairs only by which of some ranges of keys they lie in. Range r has the keys from
// starts[r] up to starts[r + 1], and `ends` receives where its pairs end. Other keys are dropped.
KeyedRows partition_by_key(const KeyedRows& pairs, const Index* starts, Index ranges, Index* ends,
                           Scratch& storage);

// Like sort_by_key, but the rows are arbitrary 32- or 64-bit words, and only they are written to
// `to`. Returns false if there are too many keys or pairs for a single counting pass.
bool sort_words(const KeyedRows& pairs, Index key_limit, void* to);

}  // namespace kernelops
