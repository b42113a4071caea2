"""A library for the tracker to measure. `soil` is a submodule, and a tag gives the version."""

import json
import re

from ._version import version as version
from .soil import DEPTH as DEPTH

COST = 1


def count(n):
    total = 0
    for i in range(n * COST):
        total += i * i
    return total


def words(text):
    return re.findall(r"\w+", text)


def round_trip(value):
    return json.loads(json.dumps(value))


def main():
    print(COST)
