import numpy as np
import scipy.ndimage

import tfsom
from tests.helpers import run_python


def test_the_example_on_two_towers_shows_three_clusters(tmp_path):
    printed = run_python("example.py", "--towers", "2", "--output", tmp_path)
    assert str(tmp_path / "u_matrix.png") in printed
    assert (tmp_path / "u_matrix.png").read_bytes().startswith(b"\x89PNG")
    assert list((tmp_path / "logs").glob("*/events.*"))
    u_matrix = tfsom.load(tmp_path / "som.keras").u_matrix()
    assert scipy.ndimage.label(u_matrix < 2 * np.median(u_matrix))[1] == 3
