"""The benchmarks' data sets, in their natural order."""

import gzip
import pathlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_iris, load_sample_images

Arrays = dict[str, np.ndarray]
Folders = dict[str, str]


def prepare(name: str, path: str, folders: Folders) -> None:
    """Write a data set to `path`. Its `name` is a function's, with any arguments after hyphens."""
    makers: list[Callable[..., Arrays]] = [
        pixels,
        patches,
        crops,
        iris,
        digits,
        fashion,
        satimage,
        letter,
        segment,
        abalone,
    ]
    makers += [cytometry, california, raw, fields]
    kind, *details = name.split("-")
    np.savez(path, **{maker.__name__: maker for maker in makers}[kind](folders, *details))


def pixels(folders: Folders) -> Arrays:
    """The colors of scikit-learn's two photographs, 546,560 × 3."""
    return {"x": np.reshape(load_sample_images().images, (-1, 3)) / np.float32(255)}


def patches(folders: Folders) -> Arrays:
    """Overlapping 4×4 patches of those photographs, evenly thinned to 500,000 × 48."""
    images = np.array(load_sample_images().images)
    x = np.lib.stride_tricks.sliding_window_view(images, (1, 4, 4, 3)).reshape(-1, 48)
    return {"x": x[np.linspace(0, len(x) - 1, 500_000).astype(int)] / np.float32(255)}


def crops(folders: Folders, rows: str, features: str) -> Arrays:
    """Square color crops from random places of those photographs."""
    images, side = np.array(load_sample_images().images), round((int(features) / 3) ** 0.5)
    windows = np.lib.stride_tricks.sliding_window_view(images, (side, side), axis=(1, 2))
    places = np.random.default_rng(0).integers(windows.shape[:3], size=(int(rows), 3))
    return {"x": windows[tuple(places.T)].reshape(int(rows), -1) / np.float32(255)}


def fields(folders: Folders) -> Arrays:
    """Made up like five years of daily weather maps: 1,825 × 50,000, of 40 modes and noise."""
    rng = np.random.default_rng(0)
    modes = (
        rng.standard_normal((40, 50_000), np.float32) / np.arange(1, 41, dtype=np.float32)[:, None]
    )
    x = rng.standard_normal((1825, 40), np.float32) @ modes
    return {"x": x + 280 + 0.3 * rng.standard_normal(x.shape, np.float32)}


def iris(folders: Folders) -> Arrays:
    return dict(zip("xy", load_iris(return_X_y=True), strict=True))


def digits(folders: Folders) -> Arrays:
    return dict(zip("xy", load_digits(return_X_y=True), strict=True))


def cytometry(folders: Folders) -> Arrays:
    """The example file of FlowSOM, 19,225 cells × 7 markers."""
    return {"x": _table(folders, "cytometry")[:, :-1]}


def california(folders: Folders) -> Arrays:
    """The complete rows and numeric columns of California housing, standardized: 20,433 × 9."""
    table = pd.read_csv(pathlib.Path(folders["tables"], "california.csv"))
    x = table.select_dtypes("number").dropna().to_numpy()
    return {"x": (x - x.mean(axis=0)) / x.std(axis=0)}


def raw(folders: Folders, name: str) -> Arrays:
    """A table as it is, with its target apart."""
    table = _table(folders, name)
    return {"x": table[:, :-1], "y": table[:, -1].astype(int)}


def fashion(folders: Folders, rows: str = "60000") -> Arrays:
    """Fashion-MNIST (Zalando Research): 60,000 × 784 to train on, and 10,000 to test."""

    def read(name: str, header: int) -> np.ndarray:
        packed = pathlib.Path(folders["fashion"], f"{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    arrays = {}
    for suffix, part in {"": "train", "_test": "t10k"}.items():
        arrays[f"x{suffix}"] = read(f"{part}-images-idx3", 16).reshape(-1, 784) / np.float32(255)
        arrays[f"y{suffix}"] = read(f"{part}-labels-idx1", 8)
    return {name: array[: int(rows)] for name, array in arrays.items()}


def satimage(folders: Folders) -> Arrays:
    """UCI Statlog Landsat, 4,435 × 36 to train on and 2,000 to test."""
    return _split(_table(folders, "satimage_train", "satimage_test"), 4435)


def letter(folders: Folders) -> Arrays:
    """UCI Letter Recognition, 16,000 × 16 to train on and 4,000 to test."""
    return _split(_table(folders, "letter"), 16_000)


def segment(folders: Folders) -> Arrays:
    """UCI Image Segmentation, 2,310 × 19."""
    return _split(_table(folders, "segment"), 1500)


def abalone(folders: Folders) -> Arrays:
    """UCI Abalone, 4,177 × 8, with the number of rings as its target."""
    return _split(_table(folders, "abalone"), 3000)


def _table(folders: Folders, *names: str) -> np.ndarray:
    """CSV files with a header row and the target last, as one array; text is numbered."""
    paths = (pathlib.Path(folders["tables"], f"{name}.csv") for name in names)
    table = pd.concat(map(pd.read_csv, paths))
    codes = {name: pd.factorize(table[name])[0] for name in table.select_dtypes(exclude="number")}
    return table.assign(**codes).to_numpy(float)


def _split(table: np.ndarray, rows: int) -> Arrays:
    """Training and test rows, standardized by the former."""
    x, y = table[:, :-1], table[:, -1].astype(int)
    x = (x - x[:rows].mean(axis=0)) / np.maximum(x[:rows].std(axis=0), 1e-9)
    return {"x": x[:rows], "y": y[:rows], "x_test": x[rows:], "y_test": y[rows:]}
