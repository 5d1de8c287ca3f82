"""sparse-som's side."""

from typing import Any

import numpy as np
import scipy.sparse

from benchmarks.worker import timed


def fit(data: str, width: float, output: str) -> dict[str, float]:
    import sparse_som

    x = scipy.sparse.csr_matrix(scipy.sparse.load_npz(data)).sorted_indices()

    def train() -> Any:
        som = sparse_som.BSom(20, 20, x.shape[1])
        som.train(x, epochs=10, **{} if width == 0.15 else {"rN": 2 * width, "std": 0.5})
        return som

    som, timing = timed(train)
    np.save(output, np.reshape(som.codebook, (400, -1)))
    return timing
