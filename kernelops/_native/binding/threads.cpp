// The settings of the pool, and what it needs to know of Python's threads.
#include "binding/binding.h"

#include <utility>

#include "core/blas_threads.h"
#include "core/pool.h"

namespace kernelops {
namespace {

PyObject* first_work_callback = nullptr;

Threads other_python_threads() {
  PyThreadState* const own = PyThreadState_Get();
  Threads others;
  PyThreadState* thread = PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(own));
  for (; thread; thread = PyThreadState_Next(thread)) {
    if (thread != own) others.push_back(long(thread->native_thread_id));
  }
  return others;
}

}  // namespace

void before_threaded_work() {
  if (PyObject* const callback = std::exchange(first_work_callback, nullptr)) {
    PyObject* const answer = PyObject_CallNoArgs(callback);
    if (!answer) PyErr_WriteUnraisable(callback);
    Py_XDECREF(answer);
    Py_DECREF(callback);
  }
  consider_blas_threads(other_python_threads);
}

ENTRY_POINT(set_threads, 1) {
  const long count = PyLong_AsLong(args[0]);
  if (PyErr_Occurred()) return nullptr;
  set_thread_count(int(clamp(count, 1, INT32_MAX)));
  return PyLong_FromLong(thread_count());
}

ENTRY_POINT(call_before_threaded_work, 1) {
  Py_XSETREF(first_work_callback, Py_NewRef(args[0]));
  Py_RETURN_NONE;
}

ENTRY_POINT(use_team, 2) {
  void* const parallel = PyLong_AsVoidPtr(args[0]);
  if (PyErr_Occurred()) return nullptr;
  const int threads = parallel ? int(clamp(count_of(args[1]), 0, INT32_MAX)) : 0;
  return PyLong_FromLong(
      use_team({reinterpret_cast<decltype(OpenMpTeam::parallel)>(parallel), threads}).threads);
}

ENTRY_POINT(set_blas_server, 3) {
  void* addresses[3];
  for (int i = 0; i < 3; ++i) {
    addresses[i] = PyLong_AsVoidPtr(args[i]);
    if (PyErr_Occurred()) return nullptr;
  }
  set_blas_server({reinterpret_cast<decltype(BlasServer::run)>(addresses[0]),
                   static_cast<const int*>(addresses[1]), static_cast<const int*>(addresses[2])});
  Py_RETURN_NONE;
}

}  // namespace kernelops
