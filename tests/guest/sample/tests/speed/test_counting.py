"""Benchmarks as they are written for pytest-benchmark and pytest-codspeed."""

import sys

import meadow
import pytest
from freezegun import freeze_time


@pytest.mark.benchmark(group="counting", min_rounds=3)
@pytest.mark.parametrize("n", [1000, 10_000], ids=["few", "many"])
def test_count(benchmark, n):
    benchmark.extra_info["items"] = n
    assert benchmark(meadow.count, n) == sum(i * i for i in range(n * meadow.COST))
    assert sys.gettrace() is None


@pytest.mark.benchmark
def test_count_as_a_whole():
    meadow.count(10_000)


@freeze_time("2020-01-01")
def test_count_on_a_frozen_day(benchmark):
    benchmark(meadow.count, 10_000)


def test_words(benchmark):
    words = benchmark.pedantic(meadow.words, setup=lambda: (["grass " * 999], {}), rounds=200)
    assert len(words) == 999
