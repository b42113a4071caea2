#include "binding/binding.h"

#include "core/problems.h"

namespace kernelops {

ENTRY_POINT(rank_ids, 2) {
  Array* ids = id_array(args[0]);
  const Index limit = count_of(args[1]);
  if (!ids || PyArray_NDIM(ids) != 1 || !size_of(ids) || limit <= 0) Py_RETURN_NONE;
  const npy_intp count = size_of(ids);
  const npy_intp capacity = min(count, limit);
  const Result distinct(Py_None, PyArray_TYPE(ids), 1, &capacity);
  const Result ranks(Py_None, PyArray_TYPE(ids), 1, &count);
  if (!distinct || !ranks) Py_RETURN_NONE;
  npy_intp found = -1;
  const auto rank = [&](auto id) {
    using I = decltype(id);
    found = solve(Ranks<I>{data_of<I>(ids), count, limit, data_of<I>(distinct.array()),
                           data_of<I>(ranks.array())});
  };
  const bool narrow = PyArray_ITEMSIZE(ids) == 4;
  if (!without_gil(16.0 * double(count), [&] { narrow ? rank(std::int32_t()) : rank(Index()); }))
    return nullptr;
  if (found < 0) Py_RETURN_NONE;
  PyArray_Dims shape = {&found, 1};
  PyObject* resized = PyArray_Resize(distinct.array(), &shape, 0, NPY_CORDER);
  if (!resized) return nullptr;
  Py_DECREF(resized);
  return PyTuple_Pack(2, distinct.array(), ranks.array());
}

}  // namespace kernelops
