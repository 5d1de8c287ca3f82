"""The exported programs against float64 references."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg
import scipy.special
import torch

from benchmarks.gpu import kernels
from benchmarks.gpu.kernels import Arrays

SEARCHED_ROWS, ELM_BLOCKS = 20_000, 10


def two_nearest(x: np.ndarray, prototypes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's two nearest prototypes, and its distance to the first, by subtraction."""
    w = torch.as_tensor(prototypes, device="cuda" if torch.cuda.is_available() else "cpu").double()
    pairs, distances = [], []
    for rows in torch.as_tensor(x).to(w).split(2**28 // w.numel()):
        squared = (rows[:, None] - w).square_().sum(2)
        least, first = squared.min(1, keepdim=True)
        second = squared.scatter_(1, first, torch.inf).argmin(1, keepdim=True)
        pairs.append(torch.cat([first, second], 1))
        distances.append(least.sqrt())
    return torch.cat(pairs).cpu().numpy(), torch.cat(distances).cpu().numpy()


def hard_cases(features: int, units: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and prototypes whose scores nearly tie, or lose digits."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(units + SEARCHED_ROWS, features))
    cluster = rng.integers(-1, 2, (len(z), 1))
    cases = [z, z + 1e4, np.exp(3 * z), np.round(2 * z), z * np.logspace(-3, 3, features)]
    # Terms of one sign make truncation add up. Far clusters bring the gaps down to its size.
    cases += [z + 2.0**power * cluster for power in range(1, 12, 2)]
    for values in cases:
        yield values[units:].astype(np.float32), values[:units]


def wrong_and_unsure(x: np.ndarray, prototypes: np.ndarray, exported: Arrays) -> np.ndarray:
    """Of searches for one and for two winners: all answers, wrong ones, and those left open."""
    expected, tally = two_nearest(x, prototypes)[0], np.zeros(3, int)
    for count in (1, 2):
        found = kernels.search(x, prototypes, exported, count)
        unsure = found[:, 0] < 0
        tally += len(x), np.sum((found != expected[:, :count]).any(axis=1) & ~unsure), unsure.sum()
    return tally


def share_of_tolerance(x: np.ndarray, prototypes: np.ndarray, exported: Arrays) -> float:
    """The largest error in a difference of two scores, over what the search allows for."""
    origin, rows = prototypes[len(prototypes) // 2], int(exported["block_rows"])
    x, w = np.resize(x, (rows, x.shape[1])) - origin, prototypes - origin
    scores, reach, tolerance = kernels.call(exported["scores"], np.float32(x), np.float32(w))
    norms, some = np.square(w).sum(axis=1), slice(500)
    errors = scores[some] - (norms - 2 * x[some] @ w.T)
    spread = np.ma.masked_where(np.sqrt(norms) > reach[some, None], errors).ptp(axis=1)
    return float(np.max(spread / tolerance[some]))


def elm_shifts(exported: Arrays, C: float) -> list[float]:
    """How far sums in float64 and in float32 move predictions from those of a QR factorization."""
    rng, (features, units) = np.random.default_rng(0), exported["kernel"].shape
    x = rng.standard_normal((ELM_BLOCKS * int(exported["block_rows"]), features), np.float32)
    y = np.sin(x[:, :1] * x[:, 1:2]) + x[:, 2:3] + 0.1 * rng.normal(size=(len(x), 1))
    y = (y - y.mean()) / y.std()
    h, ridge = scipy.special.expit(x @ exported["kernel"] + exported["bias"]), np.eye(units) / C
    root = np.linalg.qr(np.block([[h, y], [np.sqrt(ridge), np.zeros((units, 1))]]), mode="r")
    expected = scipy.linalg.solve_triangular(root[:units, :units], root[:units, units])
    # The programs sum [H − shift | y | 1], and this matrix turns that into [H | y].
    shift = np.float32(h[:256].mean(axis=0)).astype(float)
    unshift = np.r_[np.eye(units + 1), [np.r_[shift, 0]]]
    shifts = []
    for dtype in ("float64", "float32"):
        blocks = zip(np.split(x, ELM_BLOCKS), np.split(y, ELM_BLOCKS), strict=True)
        flat = sum(kernels.call(exported[dtype], *block, shift)[0] for block in blocks)
        product = unshift.T @ flat[exported["places"]] @ unshift
        beta = np.linalg.solve(product[:units, :units] + ridge, product[:units, units])
        shifts.append(float(np.sqrt(np.mean(np.square(h @ (beta - expected))))))
    return shifts
