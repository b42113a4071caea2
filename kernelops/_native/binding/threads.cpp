// The settings of the pool.
#include "binding/binding.h"

#include <algorithm>
#include <utility>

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

Team team_of(void* parallel, PyObject* threads) {
  const int count = int(clamp(count_of(threads), 0, INT32_MAX));
  return {reinterpret_cast<decltype(Team::parallel)>(parallel), parallel || count == 1 ? count : 0};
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

ENTRY_POINT(use_team, 2) {
  void* const parallel = PyLong_AsVoidPtr(args[0]);
  if (PyErr_Occurred()) return nullptr;
  return PyLong_FromLong(use_team(team_of(parallel, args[1])).threads);
}

ENTRY_POINT(time_tasks, 1) {
  TaskTimes times;
  time_tasks(&times);
  PyObject* const result = PyObject_CallNoArgs(args[0]);
  time_tasks(nullptr);
  if (!result) return nullptr;
  Py_DECREF(result);
  PyObject* jobs = PyList_New(0);
  for (const std::vector<double>& seconds : times) {
    const npy_intp count = npy_intp(seconds.size());
    const Result job(Py_None, NPY_DOUBLE, 1, &count);
    if (job) std::copy(seconds.begin(), seconds.end(), data_of<double>(job.array()));
    if (!jobs || !job || PyList_Append(jobs, reinterpret_cast<PyObject*>(job.array())) < 0)
      Py_CLEAR(jobs);
  }
  return jobs ? jobs : PyErr_NoMemory();
}

}  // namespace kernelops
