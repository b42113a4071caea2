// What the entry points of segment reductions share.
#pragma once

#include "binding/binding.h"

#include "core/problems.h"

namespace kernelops {

// The `Outcome` of kernelops/_types.py.
struct Outcome {
  Index code;
  int type;
  PyObject* fill;
  bool suits_weights;  // whether the weights leave the result's dtype unchanged
};

// Looks up the Outcome for these data and weights. On an exception, returns nullopt.
std::optional<Outcome> look_up(PyObject* outcomes, Array* data, Array* weights);

// Sets the problem's data, its width and its strides, where the first `axes` axes of `data` count
// rows. Returns false unless two strides describe them. Complex numbers become rows twice as wide.
bool describe_data(Array* data, int axes, SegmentProblem& problem);

// Sets the problem's keys to pairs of a key and its position, in the order of the keys.
bool describe_pairs(PyObject* pairs, SegmentProblem& problem);

// Sets the weights of a sum or a count: None, or contiguous numbers with `count` rows.
bool describe_weights(PyObject* weights, Index count, SegmentProblem& problem);

// Sets the value of an empty segment: a Python float for a result of floats, and else an int.
bool describe_fill(PyObject* fill, SegmentProblem& problem);

// Returns false if an id is bad, if the sum within an average overflows, or if a variance's
// integers do not fit a double exactly. If memory ran out, it also sets MemoryError.
bool run_segments(const SegmentProblem& problem);

}  // namespace kernelops
