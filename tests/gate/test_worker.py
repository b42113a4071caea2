import os
import threading

import pytest

from asv_paired.measure import worker


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_a_turn_leaves_the_caller_its_core_to_itself(monkeypatch):
    masks, done = {}, threading.Event()
    monkeypatch.setattr(os, "sched_getaffinity", lambda thread: {0, 1, 2})
    monkeypatch.setattr(os, "sched_setaffinity", lambda x, y: masks.setdefault(x, []).append(y))
    (other := threading.Thread(target=done.wait)).start()
    worker._move_to(1, keeps_core=False)
    assert not masks
    worker._move_to(1, keeps_core=True)
    done.set()
    assert masks[0] == [{1}, {0, 1, 2}]
    assert masks[other.native_id] == [{0, 2}]
    assert threading.get_native_id() not in masks
