"""Ordinary benchmarks, from under a microsecond to tens of milliseconds."""

import random
import time

import meadow

SIZES = [10, 100, 1_000, 10_000, 100_000]
ENDS = SIZES[0], SIZES[-1]
# asv takes these for the whole module. `time_at_the_top` has its defaults.
warmup_time, sample_time = 0.01, 0.002


def time_count(n):
    meadow.count(n)


time_count.params, time_count.param_names = SIZES, ["n"]
time_count.items_processed = "n"


class Text:
    params, param_names = (ENDS, ["ascii", "greek"]), ("words", "value")

    def setup_cache(self):
        return {"ascii": "grass ", "greek": "χορτάρι "}

    def setup(self, texts, words, value):
        self.text = texts[value] * words

    def time_words(self, *_):
        meadow.words(self.text)

    def time_round_trip(self, *_):
        meadow.round_trip([self.text] * 3)

    time_words.bytes_processed = tuple(n * size for n in ENDS for size in (6, 15))


class Sorting:
    """The call spoils its input, so the set-up must come between calls."""

    params = (10, 10_000)

    def setup(self, n):
        self.items = random.Random(0).sample(range(n), n)

    def time_sort(self, n):
        self.items.sort()
        del self.items


class ProcessorTime:
    params, timer, number = (100, 10_000), time.process_time, 5

    def time_table(self, n):
        meadow.round_trip({str(i): i for i in range(n)})
