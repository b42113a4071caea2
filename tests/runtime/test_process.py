"""Exit, fork, Ctrl-C and idleness, each in a process of its own."""

import sys
import textwrap

import pytest

from ..library.support import output_of

START = """
import os, signal, threading, time
from kernelops.runtime import Device
"""


def run(source):
    return output_of(START + textwrap.dedent(source), OPENBLAS_NUM_THREADS="1")


def test_exit_drains_what_is_pending():
    source = """
        device = Device()
        device.compute.submit(time.sleep, 0.2)
        again = lambda: device.events.then_execute(device.d2h, lambda: print("second"))
        device.events.then_execute(device.compute, lambda: (print("first"), again()))
    """
    assert run(source) == "first\nsecond"


def test_a_forked_child_gets_errors_and_can_make_its_own_device():
    source = """
        device, gate = Device(), threading.Event()
        future, x = device.compute.submit(gate.wait), device.empty(3)
        if (child := os.fork()) == 0:
            signal.alarm(20)
            then = lambda: device.events.then_execute(device.h2d, int)
            for call in (device.compute.synchronize, lambda: device.h2d.submit(int), then,
                         lambda: device.empty(1), future.result):
                try:
                    call()
                except RuntimeError as error:
                    print("fork" in str(error), end=" ")
            del x
            device.close()
            print(Device().compute.submit(int).result())
            raise SystemExit
        status = os.waitpid(child, 0)[1]
        gate.set()
        print(status, future.result())
    """
    assert run(source) == "True True True True True 0\n0 True"


@pytest.mark.parametrize(
    "wait",
    [
        "device.h2d.synchronize()",
        "future.result()",
        "device.empty(1)",
        "device.d2h.submit(int)",
        "device.close()",
    ],
)
def test_ctrl_c_interrupts_a_wait_and_loses_nothing(wait):
    source = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device, gate = Device(memory_limit=8, pending_cap=1), threading.Event()
        future = device.h2d.submit(lambda x: gate.wait(20), device.empty(1))
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {wait}
        except KeyboardInterrupt:
            gate.set()
        device.close()
        print(future.result())
    """
    assert run(source) == "True"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_an_idle_device_wakes():
    source = """
        device = Device()
        device.compute.submit(time.sleep, 0.01)
        device.events.then_execute(device.compute, int).result()
        tasks = [x.native_id for x in threading.enumerate() if x.name.startswith("kernelops")]
        activity = lambda: [line for x in tasks for line in open(f"/proc/self/task/{x}/status")
                            if "ctxt_switches" in line or line.startswith("State")]
        time.sleep(0.3)
        asleep = activity()
        time.sleep(0.3)
        print(len(tasks), activity() == asleep and "running" not in str(asleep))
    """
    assert run(source) == "8 True"


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize("way", ["kept", "dropped", "from_a_thread"])
def test_a_child_of_multiprocessing_drains_its_work(tmp_path, method, way):
    script = """
        import multiprocessing, sys, threading, time
        from kernelops.runtime import Device
        devices = []
        def dropped(queue):
            device = Device()
            device.compute.submit(time.sleep, 0.1)
            device.events.then_execute(device.compute, lambda: (queue.put("ran"), time.sleep(0.05)))
            return device
        def kept(queue):
            devices.append(dropped(queue))
        def from_a_thread(_):
            work = lambda: (time.sleep(0.1), print("ran", flush=True))
            done = lambda: devices[0].compute.submit(work)
            devices.append(Device())
            threading.Timer(0.1, done).start()
        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            queue = context.Queue()
            child = context.Process(target=globals()[sys.argv[2]], args=[queue])
            child.start()
            child.join()
            print("" if queue.empty() else queue.get(), child.exitcode)
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(script))
    command = [sys.executable, str(tmp_path / "main.py"), method, way]
    assert run(f"os.execv({sys.executable!r}, {command})").split() == ["ran", "0"]


def test_dropped_devices_finish_their_work_and_are_freed():
    source = """
        import gc, warnings
        gc.disable()
        ran = []
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            for number in range(200):
                Device().compute.submit(ran.append, number)
            stream = Device().compute
        for thread in threading.enumerate()[1:-8]:
            thread.join(20)
        print(len(ran), len(seen), {x.category.__name__ for x in seen}, threading.active_count())
        print(stream.submit(int).result())
    """
    assert run(source) == "200 200 {'ResourceWarning'} 9\n0"


def test_a_dropped_device_is_freed_although_a_traceback_holds_it():
    source = """
        import gc, threading, warnings
        from kernelops.runtime import Device
        def job(look):
            device = Device()
            try:
                look(device.compute.submit(lambda: device.name / 0))
            except TypeError:
                pass
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            for _ in range(10):
                job(lambda future: future.result())
                job(lambda future: future.exception())
            for _ in range(100):
                gc.collect()
                for thread in threading.enumerate()[1:2]:
                    thread.join(0.1)
        print(len(seen), threading.active_count())
    """
    assert run(source) == "20 1"


def test_a_manager_lets_go_of_the_streams_of_closed_devices():
    source = """
        import threading
        from kernelops.runtime import Device, EventManager
        with EventManager() as manager:
            for _ in range(20):
                with Device() as device:
                    manager.then_execute(device.compute, int).result()
            for thread in threading.enumerate()[1:-1]:
                thread.join(2)
            print(threading.active_count())
    """
    assert run(source) == "2"
