"""Ctrl-C at a random point of a tight loop, 2,000 times: nothing hangs, and nothing leaks."""

import pytest

from ..library.support import output_of

PROGRAM = """
    import faulthandler, random, signal, threading
    from kernelops.runtime import Device
    faulthandler.dump_traceback_later(100, exit=True)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    random.seed(0)
    device = Device(memory_limit=4000, pending_cap=3)
    stream, events = device.compute, device.events
    for _ in range(2000):
        try:
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 3e-4))
            while True:
                {loop}
        except KeyboardInterrupt:
            pass
    events.start_polling()
    device.synchronize()
    events.then_execute(stream, int).result()
    gate = threading.Event()
    futures = [stream.submit(gate.wait) for _ in range(3)]  # It blocks if a slot has leaked.
    gate.set()
    print([x.result() for x in futures], device.live_bytes, Device().h2d.submit(int).result())
    device.close()
"""


@pytest.mark.parametrize(
    "loop",
    [
        "stream.submit(int).result()",
        "stream.submit(len, device.empty(100)).add_done_callback(repr)",
        "events.then_execute(stream, int).result(5)",
        "device.empty(100); device.live_bytes",
        "device.h2d.submit(int).done(); stream.wait_for(device.h2d); device.synchronize()",
        "events.stop_polling(); events.then_execute(stream, int); events.poll_events()",
    ],
)
def test_interrupts(loop):
    assert (
        output_of(PROGRAM.format(loop=loop), OPENBLAS_NUM_THREADS="1") == "[True, True, True] 0 0"
    )
