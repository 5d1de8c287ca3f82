import numpy as np

from tests.cases import LABELS, ROWS
from tfsom.core import shards
from tfsom.core.rows import Batch


def digest(*parts):
    return shards._hashes(Batch(*parts)).sum()


def test_the_digest_ignores_the_order_of_rows_but_not_what_goes_with_each():
    weight = np.arange(len(ROWS), dtype=float)
    own = digest(ROWS, LABELS, weight)
    assert digest(ROWS[::-1], LABELS[::-1], weight[::-1]) == own
    assert digest(ROWS, np.roll(LABELS, 30), weight) != own
    assert digest(ROWS, LABELS, np.roll(weight, 30)) != own
