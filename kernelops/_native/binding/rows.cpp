// The entry points that work row by row through a list of ids. Each returns True once it has filled
// its last argument.
#include "binding/binding.h"

#include "core/problems.h"

namespace kernelops {
namespace {

// A plain_array in C order that has an axis, is not empty, and holds no Python objects.
Array* rows_of(PyObject* object) {
  Array* array = plain_array(object);
  if (!array || !PyArray_IS_C_CONTIGUOUS(array) || PyDataType_REFCHK(PyArray_DESCR(array)))
    return nullptr;
  return PyArray_NDIM(array) > 0 && PyArray_NBYTES(array) > 0 ? array : nullptr;
}

Array* real_rows_of(PyObject* object) {
  return float_array(object, false) ? rows_of(object) : nullptr;
}

Index row_bytes(Array* array) { return size_of(array, 1) * PyArray_ITEMSIZE(array); }

bool have_like_rows(Array* a, Array* b) {
  return PyArray_TYPE(a) == PyArray_TYPE(b) && row_bytes(a) == row_bytes(b);
}

// Whether `out` can take a row for each key, and overlaps none of the inputs.
bool can_receive(Array* out, Array* keys, std::initializer_list<Array*> inputs) {
  return PyArray_ISWRITEABLE(out) && PyArray_DIM(out, 0) == size_of(keys) &&
         !may_overlap(out, keys) && !may_overlap(out, inputs);
}

}  // namespace

ENTRY_POINT(expand_rows, 4) {
  Array* table = rows_of(args[0]);
  Array* blank = rows_of(args[1]);
  Array* keys = id_array(args[2]);
  Array* out = rows_of(args[3]);
  if (!table || !blank || !keys || !out || !can_receive(out, keys, {table, blank})) Py_RETURN_NONE;
  if (!have_like_rows(table, out) || !have_like_rows(blank, out)) Py_RETURN_NONE;
  const Expansion p = {PyArray_DATA(table), PyArray_DATA(blank), PyArray_DIM(table, 0),
                       row_bytes(out),      ids_of(keys),        size_of(keys),
                       PyArray_DATA(out)};
  const auto expand = [&] { return ON_ACTIVE_ISA(expand_rows(p)); };
  return answer_if(without_gil(double(PyArray_NBYTES(out)), expand));
}

ENTRY_POINT(copy_transposed, 1) {
  Array* array = plain_array(args[0]);
  if (!array || !number_of(array) || PyArray_NDIM(array) < 2 || PyArray_IS_C_CONTIGUOUS(array))
    Py_RETURN_NONE;
  const int last = PyArray_NDIM(array) - 1;
  const Index item = PyArray_ITEMSIZE(array);
  if (common_stride(array, 0, last) != item) Py_RETURN_NONE;
  const Index columns = size_of(array) / PyArray_DIM(array, last);
  if ((item != 4 && item != 8) || is_complex(array) ||
      PyArray_STRIDE(array, last) != columns * item)
    Py_RETURN_NONE;
  const Result result(Py_None, PyArray_TYPE(array), last + 1, PyArray_DIMS(array));
  if (!result) Py_RETURN_NONE;
  const auto copy = [&](auto word) {  // A transpose only moves bits, so it serves integers too.
    using T = decltype(word);
    solve(Transposition<T>{data_of<T>(array), PyArray_DIM(array, last), columns,
                           data_of<T>(result.array())});
  };
  const auto run = [&] { item == 4 ? copy(float()) : copy(double()); };
  return without_gil(double(PyArray_NBYTES(array)), run) ? result.answer() : nullptr;
}

ENTRY_POINT(normalise_rows, 5) {
  Array* x = real_rows_of(args[1]);
  Array* table = real_rows_of(args[2]);
  Array* keys = id_array(args[3]);
  Array* out = real_rows_of(args[4]);
  if (!x || !table || !keys || !out || !can_receive(out, keys, {table, x == out ? nullptr : x}))
    Py_RETURN_NONE;
  if (!have_like_rows(table, out) || !have_like_rows(x, out) || size_of(x) != size_of(out))
    Py_RETURN_NONE;
  const bool done = run_kernel(x, double(PyArray_NBYTES(out)), [&](auto real) {
    using T = decltype(real);
    return solve(Normalisation<T>{args[0] == Py_True, data_of<T>(x), data_of<T>(table),
                                  PyArray_DIM(table, 0), size_of(x, 1), ids_of(keys), size_of(keys),
                                  data_of<T>(out)});
  });
  return answer_if(done);
}

ENTRY_POINT(dot_rows, 5) {
  Array* data = real_rows_of(args[0]);
  Array* rows = id_array(args[1]);
  Array* table = real_rows_of(args[2]);
  Array* keys = id_array(args[3]);
  Array* out = real_rows_of(args[4]);
  if (!data || !table || !keys || !out || !can_receive(out, keys, {data, rows, table}))
    Py_RETURN_NONE;
  const Index count = size_of(keys);
  const Index heads = size_of(out, 1);
  const bool has_rows = args[1] == Py_None || (rows && size_of(rows) == count);
  const bool has_heads = PyArray_TYPE(out) == PyArray_TYPE(data) && size_of(data, 1) % heads == 0;
  if (!has_rows || !has_heads || !have_like_rows(data, table)) Py_RETURN_NONE;
  const bool done = run_kernel(data, double(count) * double(row_bytes(data)), [&](auto real) {
    using T = decltype(real);
    return solve(RowDots<T>{data_of<T>(data), data_of<T>(table), PyArray_DIM(data, 0),
                            PyArray_DIM(table, 0), heads, size_of(data, 1) / heads, ids_of(rows),
                            ids_of(keys), count, data_of<T>(out)});
  });
  return answer_if(done);
}

ENTRY_POINT(add_rows, 4) {
  Array* rows = real_rows_of(args[0]);
  Array* used = id_array(args[1]);
  Array* table = rows_of(args[3]);
  if (!rows || !used || !PyFloat_CheckExact(args[2]) || !table || is_complex(table)) Py_RETURN_NONE;
  const std::optional<Number> number = number_of(table);
  if (!number || number_of(rows) != (is_half(*number) ? Number::kFloat : *number)) Py_RETURN_NONE;
  const Index width = size_of(table, 1);
  if (size_of(rows, 1) != width || PyArray_DIM(rows, 0) != size_of(used)) Py_RETURN_NONE;
  if (!PyArray_ISWRITEABLE(table) || may_overlap(table, {rows, used})) Py_RETURN_NONE;
  const double scale = PyFloat_AS_DOUBLE(args[2]);
  const bool done = run_kernel(rows, double(PyArray_NBYTES(rows)), [&](auto real) {
    using T = decltype(real);
    return solve(RowUpdate<T>{PyArray_DATA(table), *number, PyArray_DIM(table, 0), width,
                              ids_of(used), data_of<T>(rows), size_of(used), T(scale)});
  });
  // Raise instead of declining: the fallback would add again the rows that are already added.
  if (!done && !PyErr_Occurred())
    PyErr_SetString(PyExc_IndexError, "a row to update is out of range");
  return answer_if(done);
}

}  // namespace kernelops
