"""Random programs of streams, waits, callbacks and faults, held to a model of their order."""

import threading
from functools import partial

import pytest
from hypothesis import strategies as st

from kernelops.runtime import Device

stateful = pytest.importorskip("hypothesis.stateful")
rule = stateful.rule
streams = st.sampled_from(["h2d", "compute", "d2h"])


class Programs(stateful.RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.device, self.log, self.gates, self.items = Device(), [], [], []
        # By stream: the items that its next one must follow, and whether it will fail.
        self.work = {name: set() for name in ("h2d", "compute", "d2h")}
        self.callbacks = {name: set() for name in self.work}
        self.failed = dict.fromkeys(self.work, False)

    def add(self, name, queue, earlier, action=int):
        number = len(self.items)

        def run():
            self.log.append(number)
            action()

        self.items.append((queue(run), set(earlier), self.failed[name]))
        return {number} if not self.failed[name] else set()

    @rule(name=streams, kind=st.sampled_from(["quick", "quick", "gated", "failing"]))
    def submit(self, name, kind):
        self.gates.append(threading.Event())
        action = {"quick": int, "gated": self.gates[-1].wait, "failing": lambda: 1 / 0}[kind]
        self.work[name] |= self.add(
            name, getattr(self.device, name).submit, self.work[name], action
        )
        self.failed[name] |= kind == "failing"

    @rule(name=streams)
    def call_back(self, name):
        queue = partial(self.device.events.then_execute, getattr(self.device, name))
        self.callbacks[name] |= self.add(name, queue, self.work[name] | self.callbacks[name])

    @rule(name=streams, other=streams)
    def wait_for(self, name, other):
        getattr(self.device, name).wait_for(getattr(self.device, other))
        self.work[name] |= self.work[other]
        self.failed[name] |= self.failed[other]

    @rule(place=st.integers(0, 50))
    def open_a_gate(self, place):
        if self.gates:
            self.gates.pop(place % len(self.gates)).set()

    @rule(how=st.sampled_from(["stop_polling", "start_polling", "poll_events"]))
    def poll(self, how):
        getattr(self.device.events, how)()

    @rule(name=streams)
    def synchronize(self, name):
        while self.gates:
            self.gates.pop().set()
        try:
            getattr(self.device, name).synchronize()
        except ZeroDivisionError:
            assert self.failed[name]
            self.failed[name] = False
        assert not self.failed[name]
        assert self.work[name] <= set(self.log)

    def teardown(self):
        for name in self.work:
            self.synchronize(name)
        self.device.close()
        assert sorted(self.log) == [i for i, (*_, skipped) in enumerate(self.items) if not skipped]
        for number, (future, earlier, skipped) in enumerate(self.items):
            assert future.done()
            if skipped:
                assert isinstance(future.exception(), ZeroDivisionError)
            else:
                assert earlier <= set(self.log[: self.log.index(number)])


TestPrograms = Programs.TestCase
