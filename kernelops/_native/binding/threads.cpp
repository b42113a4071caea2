// The settings of the pool.
#include "binding/binding.h"

#include <utility>

#include "core/pool.h"

namespace kernelops {
namespace {

PyObject* first_work_callback = nullptr;

}  // namespace

void before_threaded_work() {
  if (PyObject* const callback = std::exchange(first_work_callback, nullptr)) {
    PyObject* const answer = PyObject_CallNoArgs(callback);
    if (!answer) PyErr_WriteUnraisable(callback);
    Py_XDECREF(answer);
    Py_DECREF(callback);
  }
}

ENTRY_POINT(set_threads, 1) {
  const long count = PyLong_AsLong(args[0]);
  if (PyErr_Occurred()) return nullptr;
  set_thread_count(int(clamp(count, 1, INT32_MAX)));
  return PyLong_FromLong(requested_thread_count());
}

ENTRY_POINT(call_before_threaded_work, 1) {
  Py_XSETREF(first_work_callback, Py_NewRef(args[0]));
  Py_RETURN_NONE;
}

ENTRY_POINT(run_alone, 1) { return PyBool_FromLong(run_alone(args[0] == Py_True)); }

ENTRY_POINT(use_team, 2) {
  void* const parallel = PyLong_AsVoidPtr(args[0]);
  if (PyErr_Occurred()) return nullptr;
  const int threads = parallel ? int(clamp(count_of(args[1]), 0, INT32_MAX)) : 0;
  return PyLong_FromLong(
      use_team({reinterpret_cast<decltype(OpenMpTeam::parallel)>(parallel), threads}).threads);
}

}  // namespace kernelops
