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
