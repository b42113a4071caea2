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


@pytest.mark.parametrize("loop", ["with kernelops.num_threads(1): pass", "kept.append(Device())"])
def test_an_interrupted_start_leaves_no_setting_and_no_thread(loop):
    source = f"""
        import gc, random, signal, threading, time, warnings
        import kernelops
        from kernelops.runtime import Device
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        random.seed(0)
        kernelops.set_num_threads(3)
        for _ in range(100):
            kept = []
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    {loop}
                time.sleep(0.01)
            except (KeyboardInterrupt, RuntimeError):  # Thread.start may turn one into the other.
                pass
            del kept
        deadline = time.monotonic() + 20
        alive = lambda: sum(x.is_alive() for x in threading.enumerate())
        while alive() > 1 and time.monotonic() < deadline:
            gc.collect()
            time.sleep(0.05)
        print(kernelops.get_num_threads(), alive())
    """
    assert output_of(source, OPENBLAS_NUM_THREADS="1") == "3 1"
