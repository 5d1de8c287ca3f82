"""Sparse rows, error bars, and each other kind of input beside a plain matrix."""

import os

from benchmarks.harness import Bench, Table

# sparse-som's Gaussian ends at a width of 0.15 by default. Ours takes the first of its widths at
# which its topographic error is no higher than the peer's.
WIDTHS = {0.15: (0.3, 0.35, 0.4, 0.45, 0.5), 0.5: (0.5, 0.6, 0.7, 0.8, 0.9)}
KINDS = ("pandas", "polars", "Arrow", "dataset of columns", "dates as text", "images", "PyDataset")


def sparse(bench: Bench) -> None:
    """TF-IDF of docstrings on 20×20, and the memory of a larger matrix on 8×8."""
    path, weights = (os.fspath(bench.cache / name) for name in ("docstrings.npz", "weights.npy"))
    if not os.path.exists(path):
        bench.run("inputs.corpus.prepare", path=path)
    table = Table("Library", "Final width", "Warm s", "First s", "QE", "TE", "Speed")
    for width, widths in WIDTHS.items():
        peer = bench.run("inputs.peers.fit", "inputs", data=path, width=width, output=weights)
        peer |= bench.run("inputs.ours.judge", data=path, weights=weights) | {"width": width}
        ours = bench.run("inputs.ours.sparse", data=path, widths=widths, highest_te=peer["te"])
        for name, own in {"sparse-som": peer, "tfsom": ours}.items():
            times = f"{own['warm']:.2f}", f"{own['first']:.2f}"
            errors = f"{own['qe']:.4f}", f"{own['te']:.3f}"
            table.row(name, own["width"], *times, *errors, f"{peer['warm'] / own['warm']:.1f}×")
    large = bench.run("inputs.ours.large_sparse")
    print(f"\n200,000 × 60,000 on 8×8: {large['first']:.1f} s, {large['mb']:.0f} MB at the peak")


def errors(bench: Bench) -> None:
    """A map with `value_weight`, as a multiple of the time without."""
    table = Table("Case", "`fit` ms", "Of plain", "`predict` ms", "Of plain")
    for name, side in [
        ("cytometry", 10),
        ("digits", 20),
        ("crops-20000-48", 20),
        ("crops-100000-12", 30),
        ("crops-100000-108", 10),
        ("crops-500000-27", 30),
    ]:
        if bench.wants(case := f"{name} {side}x{side}"):
            own = bench.run("inputs.ours.error_bars", data=bench.data(name), side=side)
            cells = ((f"{1000 * v:,.0f}", f"{v / plain:.1f}×") for plain, v in own)
            table.row(case, *(cell for pair in cells for cell in pair))


def kinds(bench: Bench) -> None:
    """A default map of each kind of input, and of the matrix that it stands for."""
    table = Table(
        "Input", "Rows", "`fit` ms", "As a matrix", "`predict` ms", "As a matrix", "First s"
    )
    for kind in filter(bench.wants, KINDS):
        for rows, times in zip(
            (1000, 200_000), bench.run("inputs.ours.kind", name=kind), strict=True
        ):
            *warm, first = times
            table.row(kind, f"{rows:,}", *(f"{1000 * own:,.0f}" for own in warm), f"{first:.1f}")


SUITES = {f"inputs-{suite.__name__}": suite for suite in (sparse, errors, kinds)}
