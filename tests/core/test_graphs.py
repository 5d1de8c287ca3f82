import numpy as np
import pytest

from tfsom.core import graphs
from tfsom.core.data.rows import Batch


@pytest.mark.parametrize("as_graph", [graphs.traced, graphs.lean])
def test_traces_once_for_all_shapes_and_again_for_a_new_constant(as_graph):
    traces = []

    @as_graph
    def scaled(batch, factor):
        traces.append(factor)
        return batch.x * factor

    for rows, factor in [(3, 2), (5, 2), (5, 3)]:
        result = scaled(Batch(np.ones((rows, rows))), factor)
        assert result.numpy().tolist() == [[factor] * rows] * rows
    assert traces == [2, 3]
