"""A program that was written against a release keeps working."""

import json
from pathlib import Path

import pytest

from .released_api import describe

NOW = describe(Path(__file__).parents[2])
RELEASES = ["d08a6bf"]


@pytest.fixture(params=RELEASES)
def released(request):
    return json.loads(Path(__file__).with_name(f"api-{request.param}.json").read_text())


@pytest.mark.parametrize("part", ["names", "make"])
def test_nothing_is_gone(released, part):
    assert set(released[part]) - set(NOW[part]) == set()


def test_each_argument_keeps_its_name_its_place_and_its_default(released):
    for name, before in released["names"].items():
        if before is None:
            continue
        required = [x[0] for x in before if x[2] is None]  # These may have got a default.
        now = [[*x[:2], None] if x[0] in required else x for x in NOW["names"][name]]
        positional = [x for x in before if x[1] != "KEYWORD_ONLY"]
        assert now[: len(positional)] == positional, name
        assert all(x in now for x in before), name
        added = [x for x in now if x not in before]
        assert all(default or "VAR" in kind for _, kind, default in added), name
