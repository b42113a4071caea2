#include "binding/binding.h"

#include "core/gemm.h"

namespace kernelops {
namespace {

// One operand, as a matrix of `size` by `depth`. Strides count reals.
struct Operand {
  Array* array;
  int batch_axes;
  Index size, depth, parts;
  Layout layout;
  bool is_transposed;

  // `depth_is_last` says where k lies if the operand is not transposed.
  [[gnu::always_inline]] bool read(PyObject* object, PyObject* transpose, PyObject* adjoint,
                                   bool depth_is_last) {
    array = plain_array(object);
    if (!array || !PyArray_NDIM(array)) return false;
    const std::optional<Number> storage = number_of(array);
    if (!storage || !is_float(*storage)) return false;
    if (!PyBool_Check(transpose) || !PyBool_Check(adjoint)) return false;
    if (transpose == Py_True && adjoint == Py_True) return false;
    layout = {*storage, 0, 0, false};
    const int ndim = PyArray_NDIM(array);
    npy_intp strides = 0;
    for (int axis = 0; axis < ndim; ++axis) {
      if (PyArray_DIM(array, axis) == 0) return false;
      if (PyArray_DIM(array, axis) > 1) strides |= PyArray_STRIDE(array, axis);
    }
    if (strides & (real_bytes() - 1)) return false;
    is_transposed = transpose != adjoint;
    const bool last = ndim == 1 || depth_is_last != is_transposed;
    const int depth_axis = last ? ndim - 1 : ndim - 2;
    const int size_axis = last ? ndim - 2 : ndim - 1;
    parts = is_complex(array) ? 2 : 1;
    batch_axes = int(max(ndim - 2, 0));
    size = ndim == 1 ? 1 : PyArray_DIM(array, size_axis);
    depth = PyArray_DIM(array, depth_axis);
    layout.outer = size == 1 ? parts : stride(size_axis);
    layout.inner = depth == 1 ? parts : stride(depth_axis);
    layout.conjugate = adjoint == Py_True && parts == 2;
    return layout.outer == parts || layout.inner == parts;
  }

  // A packed matrix of `columns` columns: an array of panels x depth x kPanelColumns.
  bool read_panels(PyObject* object, PyObject* columns) {
    array = plain_array(object);
    if (!array || PyArray_NDIM(array) != 3 || is_complex(array)) return false;
    const std::optional<Number> storage = number_of(array);
    if (!storage || !is_float(*storage)) return false;
    if (!PyArray_DIM(array, 1) || PyArray_DIM(array, 2) != kPanelColumns) return false;
    const Index row_bytes = kPanelColumns * bytes_of(*storage);
    const bool has_dense_panels =
        PyArray_STRIDE(array, 2) == bytes_of(*storage) && PyArray_STRIDE(array, 1) == row_bytes;
    if (!has_dense_panels || PyArray_STRIDE(array, 0) % row_bytes) return false;
    layout = {*storage, PyArray_STRIDE(array, 0) / row_bytes, kPanelColumns, false, true};
    batch_axes = 0;
    size = count_of(columns);
    depth = PyArray_DIM(array, 1);
    parts = 1;
    return size > 0 && (size - 1) / kPanelColumns + 1 == PyArray_DIM(array, 0);
  }

  Index real_bytes() const { return bytes_of(layout.storage); }
  // A shift, since a division would measurably slow a small product.
  Index stride(int axis) const {
    return PyArray_STRIDE(array, axis) >> __builtin_ctzll(real_bytes());
  }
  // `axis` indexes the broadcast batch of `axes` axes, which may be more than the operand has.
  Index batch_size(int axis, int axes) const {
    return axis + batch_axes < axes ? 1 : PyArray_DIM(array, axis + batch_axes - axes);
  }
  Index batch_step(int axis, int axes) const {
    return batch_size(axis, axes) == 1 ? 0 : stride(axis + batch_axes - axes);
  }
  // BLAS takes no batch and no overlapping or reversed rows. To conjugate, NumPy would copy.
  bool blas_can_read() const {
    if (batch_axes || layout.conjugate) return false;
    if (is_half(layout.storage) || layout.is_packed) return false;
    const Index step = min(layout.outer, layout.inner);
    const Index ld = max(layout.outer, layout.inner);
    const Index row_length = layout.outer < layout.inner ? size : depth;
    return step > 0 && ld >= step * row_length && ld % step == 0;
  }
};

// A product of two operands that have been read.
struct Call {
  Operand a, b;
  Gemm gemm;
  double work;  // in multiply-adds
  int ndim;
  npy_intp shape[NPY_MAXDIMS];
  BatchAxis batch[NPY_MAXDIMS];

  int type;  // of the result
  Number storage;

  // Sets the result's type as NumPy would. Returns false if that needs a copy of an operand.
  bool promote() {
    type = PyArray_TYPE(a.array);
    storage = a.layout.storage;
    if (type == PyArray_TYPE(b.array)) return true;
    type = NPY_FLOAT;
    storage = Number::kFloat;
    const auto fits_float32 = [](const Operand& x) { return x.parts * x.real_bytes() <= 4; };
    return fits_float32(a) && fits_float32(b);
  }

  // Broadcasts the batches. Returns false if the operands do not go together.
  [[gnu::always_inline]] bool join() {
    if (a.depth != b.depth || !promote()) return false;
    ndim = int(max(a.batch_axes, b.batch_axes));
    work = double(a.size) * double(a.depth) * double(b.size);
    int axes = 0;
    for (int axis = 0; axis < ndim; ++axis) {
      const Index a_size = a.batch_size(axis, ndim);
      const Index b_size = b.batch_size(axis, ndim);
      if (a_size != b_size && min(a_size, b_size) > 1) return false;
      shape[axis] = max(a_size, b_size);
      if (shape[axis] == 1) continue;
      work *= double(shape[axis]);
      if (work > 1e18) return false;
      BatchAxis next = {shape[axis], a.batch_step(axis, ndim), b.batch_step(axis, ndim)};
      const bool continues_previous = axes && batch[axes - 1].a_step == next.size * next.a_step &&
                                      batch[axes - 1].b_step == next.size * next.b_step;
      if (continues_previous) next.size *= batch[--axes].size;
      batch[axes++] = next;
    }
    if (PyArray_NDIM(a.array) > 1) shape[ndim++] = a.size;
    if (PyArray_NDIM(b.array) > 1) shape[ndim++] = b.size;
    gemm.shape = {a.size, a.depth, b.size, a.parts, a.layout, b.layout};
    gemm.a = PyArray_DATA(a.array);
    gemm.b = PyArray_DATA(b.array);
    gemm.c_storage = storage;
    gemm.batch = batch;
    gemm.batch_axes = axes;
    return true;
  }

  bool read_plain(PyObject* first, PyObject* second) {
    return a.read(first, Py_False, Py_False, true) && b.read(second, Py_False, Py_False, false) &&
           join();
  }
};

PyObject* blas_callback = nullptr;

// Returns 1 if BLAS has written the result, 0 if it is left to us, and -1 after an exception.
int offer_to_blas(const Operand& a, const Operand& b, Array* result) {
  before_threaded_work();
  const int threads = requested_thread_count();
  if (!blas_callback || threads == 1) return 0;
  if (!a.blas_can_read() || !b.blas_can_read()) return 0;
  if (!ON_ACTIVE_ISA(suits_blas(a.size, a.depth, b.size, item_size(result)))) return 0;
  PyObject* answer = PyObject_CallFunction(blas_callback, "OOiiOi", a.array, b.array,
                                           a.is_transposed, b.is_transposed, result, threads);
  const int taken = answer ? answer == Py_True : -1;
  Py_XDECREF(answer);
  return taken;
}

// `forced` may be null.
PyObject* multiply(Call& call, PyObject* out, const GemmPlan* forced = nullptr) {
  const Result result(out, call.type, call.ndim, call.shape);
  if (!result || result.overlaps(call.a.array) || result.overlaps(call.b.array)) Py_RETURN_NONE;
  if (call.work > 1e6 && !forced) {
    const int taken = offer_to_blas(call.a, call.b, result.array());
    if (taken) return taken > 0 ? result.answer() : nullptr;
  }
  Gemm& gemm = call.gemm;
  gemm.c = PyArray_DATA(result.array());
  const bool done = without_gil(call.work * double(call.a.parts * call.a.real_bytes()),
                                [&] { ON_ACTIVE_ISA(run_gemm(gemm, forced)); });
  return done ? result.answer() : nullptr;
}

// Returns the array if it has dtype `type` and the size of padded panels of `rows` x `columns`.
Array* panels_of(PyObject* object, int type, Index rows, Index columns) {
  Array* array = plain_array(object);
  if (!array || PyArray_TYPE(array) != type || !PyArray_IS_C_CONTIGUOUS(array)) return nullptr;
  return fills_panels(size_of(array), rows, columns) ? array : nullptr;
}

// The number that identifies a plan in Python.
Index plan_number(GemmPlan plan) { return 2 * Index(plan.kernel) + plan.transposed; }
GemmPlan plan_numbered(Index number) { return {GemmKernel(number / 2), number % 2 == 1}; }
constexpr Index kPlans = 2 * Index(GemmKernel::kCount);

}  // namespace

ENTRY_POINT(set_blas_callback, 1) {
  Py_XSETREF(blas_callback, Py_NewRef(args[0]));
  Py_RETURN_NONE;
}

ENTRY_POINT(matmul, 7) {
  Call call;
  if (!call.a.read(args[0], args[2], args[4], true)) Py_RETURN_NONE;
  if (!call.b.read(args[1], args[3], args[5], false) || !call.join()) Py_RETURN_NONE;
  return multiply(call, args[6]);
}

ENTRY_POINT(matmul_panels, 6) {
  Call call;
  if (!call.a.read(args[0], args[3], args[4], true)) Py_RETURN_NONE;
  if (!call.b.read_panels(args[1], args[2]) || !call.join()) Py_RETURN_NONE;
  return multiply(call, args[5]);
}

ENTRY_POINT(matmul_int8, 6) {
  Array* a = float_array(args[0], false);
  const Index k = count_of(args[3]);
  const Index n = count_of(args[4]);
  if (!a || PyArray_TYPE(a) != NPY_FLOAT || !PyArray_IS_C_CONTIGUOUS(a)) Py_RETURN_NONE;
  const int ndim = PyArray_NDIM(a);
  if (ndim == 0 || PyArray_DIM(a, ndim - 1) != k) Py_RETURN_NONE;
  Array* pairs = panels_of(args[1], NPY_INT16, ceil_div(k, 2), n);
  Array* scales = panels_of(args[2], NPY_FLOAT, ceil_div(k, kInt8Block), n);
  if (!pairs || !scales) Py_RETURN_NONE;
  npy_intp shape[NPY_MAXDIMS];
  for (int axis = 0; axis < ndim; ++axis) shape[axis] = axis + 1 < ndim ? PyArray_DIM(a, axis) : n;
  const Result result(args[5], NPY_FLOAT, ndim, shape);
  if (!result || result.overlaps(a) || result.overlaps(pairs) || result.overlaps(scales))
    Py_RETURN_NONE;
  const Index m = size_of(a) / k;
  const auto multiply = [&] {
    return ON_ACTIVE_ISA(multiply_int8({m, k, n, data_of<float>(a), data_of<std::int16_t>(pairs),
                                        data_of<float>(scales), data_of<float>(result.array())}));
  };
  return answer_if(without_gil(double(size_of(a)) * double(n), multiply), result.array());
}

ENTRY_POINT(pack_panels, 3) {
  Operand from, to;
  if (!from.read(args[0], Py_False, Py_False, false) || !to.read_panels(args[1], args[2]))
    Py_RETURN_NONE;
  if (PyArray_NDIM(from.array) != 2 || from.parts != 1) Py_RETURN_NONE;
  if (from.size != to.size || from.depth != to.depth) Py_RETURN_NONE;
  if ((from.real_bytes() == 8) != (to.real_bytes() == 8)) Py_RETURN_NONE;
  if (!PyArray_ISWRITEABLE(to.array) || may_overlap(from.array, to.array)) Py_RETURN_NONE;
  const Packing packing = {
      to.depth, to.size, PyArray_DATA(from.array), from.layout, PyArray_DATA(to.array), to.layout};
  bool has_overflowed = false;
  const double bytes = double(size_of(from.array) * from.real_bytes());
  if (!without_gil(bytes, [&] { has_overflowed = ON_ACTIVE_ISA(pack_panels(packing)); }))
    return nullptr;
  return PyBool_FromLong(has_overflowed);
}

ENTRY_POINT(gemm_plans, 2) {
  Call call;
  if (!call.read_plain(args[0], args[1])) Py_RETURN_NONE;
  long feasible = 0;
  for (Index number = 0; number < kPlans; ++number) {
    if (ON_ACTIVE_ISA(can_run(call.gemm, plan_numbered(number)))) feasible |= 1 << number;
  }
  return Py_BuildValue("ll", long(plan_number(ON_ACTIVE_ISA(plan_of(call.gemm)))), feasible);
}

ENTRY_POINT(matmul_by_plan, 3) {
  Call call;
  const Index number = count_of(args[0]);
  if (outside(number, kPlans) || !call.read_plain(args[1], args[2])) Py_RETURN_NONE;
  const GemmPlan plan = plan_numbered(number);
  if (!ON_ACTIVE_ISA(can_run(call.gemm, plan))) Py_RETURN_NONE;
  return multiply(call, Py_None, &plan);
}

}  // namespace kernelops
