"""The benchmarks' data sets, in their natural order."""

import gzip
import pathlib

import numpy as np
import pandas as pd
from sklearn.datasets import load_sample_images

Arrays = dict[str, np.ndarray]
Folders = dict[str, str]


def prepare(name: str, path: str, folders: Folders) -> None:
    """Write the data set `name` to `path`."""
    makers = [pixels, patches, fashion, satimage, letter, segment, abalone]
    np.savez(path, **{maker.__name__: maker for maker in makers}[name](folders))


def pixels(folders: Folders) -> Arrays:
    """The colors of scikit-learn's two photographs, 546,560 × 3."""
    return {"x": np.reshape(load_sample_images().images, (-1, 3)) / np.float32(255)}


def patches(folders: Folders) -> Arrays:
    """Overlapping 4×4 patches of those photographs, evenly thinned to 500,000 × 48."""
    images = np.array(load_sample_images().images)
    x = np.lib.stride_tricks.sliding_window_view(images, (1, 4, 4, 3)).reshape(-1, 48)
    return {"x": x[np.linspace(0, len(x) - 1, 500_000).astype(int)] / np.float32(255)}


def fashion(folders: Folders) -> Arrays:
    """Fashion-MNIST (Zalando Research): 60,000 × 784 to train on, and 10,000 to test."""

    def read(name: str, header: int) -> np.ndarray:
        packed = pathlib.Path(folders["fashion"], f"{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    arrays = {}
    for suffix, part in {"": "train", "_test": "t10k"}.items():
        arrays[f"x{suffix}"] = read(f"{part}-images-idx3", 16).reshape(-1, 784) / np.float32(255)
        arrays[f"y{suffix}"] = read(f"{part}-labels-idx1", 8)
    return arrays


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
