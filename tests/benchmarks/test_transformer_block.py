"""The check of the suite's block of a transformer looks at every layer."""

import pytest

from benchmarks.suite.harness.case import seeded
from benchmarks.suite.harness.checks import WrongAnswer
from benchmarks.suite.transformer_block import BLOCKS, TransformerBlock


@pytest.mark.parametrize("model", BLOCKS)
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_its_check_passes_the_right_results_and_no_other(model, dtype):
    case = TransformerBlock().case(model, 16, dtype, "cpu")
    inputs = seeded(case.inputs)
    results = case.call(inputs)()
    case.check(results, *inputs)
    for place, result in enumerate(results):
        with pytest.raises(WrongAnswer):
            case.check((*results[:place], 0.9 * result, *results[place + 1 :]), *inputs)
