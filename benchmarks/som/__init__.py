"""The SOM beside fastersom and MiniSom."""

import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import Bench, Table

LARGE = [("pixels", 16, 16), ("patches", 30, 30), ("fashion", 30, 30), ("patches", 100, 100)]
ORDINARY = [
    ("iris", 6, 8),
    ("digits", 20, 20),
    ("cytometry", 10, 10),
    ("california", 20, 20),
    ("raw-satimage_train", 50, 50),
    ("raw-letter", 30, 30),
    ("fashion-10000", 10, 10),
    ("crops-2000-4800", 5, 5),
    ("crops-500-30000", 3, 4),
    ("crops-100000-108", 10, 10),
    ("crops-500000-27", 10, 10),
    ("crops-200000-12", 4, 5),
]
WIDTHS = (0.5, 0.55, 0.6, 0.7)
# Ours counts if its errors are at most this factor of the peer's, and this far above it.
QUANTIZATION_BAR, TOPOGRAPHIC_BAR = 1.005, 0.005

Case = tuple[str, int, int]


def _cases(bench: Bench, cases: list[Case]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, m, n in cases:
        if bench.wants(case := f"{name} {m}x{n}"):
            yield case, {"data": bench.data(name), "m": m, "n": n}


def ordinary(bench: Bench) -> None:
    """The sizes that most people have."""
    _compare(bench, ORDINARY, seeds=3)


def large(bench: Bench) -> None:
    """One seed each, since fastersom takes up to two minutes."""
    _compare(bench, LARGE, seeds=1)


def _compare(bench: Bench, cases: list[Case], seeds: int) -> None:
    times = "fastersom ms", "tfsom ms", "Speed", "First call ms"
    quality = "Width", "QE, of the peer's", "TE, less the peer's"
    table = Table("Case", *times, *quality, "`predict` ms", "First `predict` ms")
    weights, speeds = str(bench.cache / "weights.npy"), []
    for case, job in _cases(bench, cases):
        peer = bench.run("som.peers.fit_fastersom", "som", **job, seeds=seeds, output=weights)
        bar = bench.run("som.ours.judge", **job, weights=weights)
        highest = bar["te"] + max(TOPOGRAPHIC_BAR, 2 / bar["rows"])
        ours = bench.run("som.ours.fit", **job, seeds=seeds, widths=WIDTHS, highest_te=highest)
        counts = ours["qe"] <= QUANTIZATION_BAR * bar["qe"] and ours["te"] <= highest
        speeds.append(peer["warm"] / ours["warm"])
        table.row(
            case,
            *(f"{1000 * own['warm']:,.0f}" for own in (peer, ours)),
            f"{speeds[-1]:.2f}×" + ("" if counts else " (worse map)"),
            f"{1000 * ours['first']:,.0f} / {1000 * peer['first']:,.0f}",
            ours["width"],
            f"{ours['qe'] / bar['qe']:.3f}",
            f"{ours['te'] - bar['te']:+.3f}",
            f"{1000 * ours['predict']:,.1f} / {1000 * peer['predict']:,.1f}",
            f"{1000 * ours['first predict']:,.0f}",
        )
    print(f"\nGeometric mean: {statistics.geometric_mean(speeds):.2f}×")


def wide(bench: Bench) -> None:
    """1,825 × 50,000 float32 on 3×4, and the memory that a fit adds to its data."""
    table, job = Table("Library", "Warm s", "First s", "Added MB"), {"data": bench.data("fields")}
    for name, result in {
        "fastersom": bench.run("som.peers.fit_wide", "som", **job),
        "tfsom": bench.run("som.ours.wide", **job),
    }.items():
        table.row(name, *(f"{result[key]:.2f}" for key in ("warm", "first")), f"{result['mb']:.0f}")


def overheads(bench: Bench) -> None:
    """What `tf.data` and TensorBoard add."""
    table = Table("Case", "Array s", "Dataset s", "Bare pass s", "Extra, in bare passes")
    for case, job in _cases(bench, LARGE[:2]):
        times = bench.run("som.ours.pipeline", **job)
        extra = (times["dataset"] - times["array"]) / times["bare"]
        table.row(case, *(f"{time:.3f}" for time in times.values()), f"{extra:.1f}")
    print()
    times = bench.run("som.ours.summaries")
    Table("TensorBoard callback adds, first s", "Warm s").row(*(f"{t:.2f}" for t in times))


def shortcuts(bench: Bench) -> None:
    """The default's quantization error over that of `exact=True`, on hard data."""
    table = Table("Case", "Median of 6 seeds", "Worst")
    cases = ["sorted rows", "sorted stream", "5x60 on a swiss roll"]
    for case in filter(bench.wants, [*cases, "rare cluster in ten", "rare cluster in patches"]):
        ratios = bench.run(
            "som.ours.shortcut_cost", case=case, seeds=6, patches=bench.data("patches")
        )
        table.row(case, f"{statistics.median(ratios):.3f}", f"{max(ratios):.3f}")


def variants(bench: Bench) -> None:
    """Other grids and metrics beside the plain fit. QE is on every 25th row."""
    table = Table("Variant", "Warm s", "Of the plain fit", "Peak MB", "QE")
    job = {"data": bench.data("patches"), "side": 30}
    round_hexagons = {"topology": "hexagonal", "boundary": "toroid"}
    cases: dict[str, dict[str, Any]] = {
        "plain": {},
        "hexagonal": {"topology": "hexagonal"},
        "toroid": {"boundary": "toroid"},
        "hexagonal toroid": round_hexagons,
        "sample weights": {"weighted": True},
        "standardized": {"standardize": True},
        "bubble": {"neighborhood": "bubble"},
        "cosine": {"metric": "cosine"},
        "10% missing": {"gaps": 0.1},
        "Manhattan": {"metric": "manhattan"},
        "Manhattan by fastersom": {},
        "hexagonal toroid of 300x300": round_hexagons | {"side": 300},
    }
    for case in ["plain", *filter(bench.wants, list(cases)[1:])]:
        if "fastersom" in case:
            result = bench.run("som.peers.fit_manhattan", "som", **job)
        else:
            result = bench.run("som.variants.fit", **job | cases[case])
        if case == "plain":
            plain = result["warm"]
        times = f"{result['warm']:.2f}", f"{result['warm'] / plain:.2f}×"
        table.row(case, *times, f"{result['mb']:.0f}", f"{result['qe']:.4f}")


def online(bench: Bench) -> None:
    """Ten epochs of the digits on 15×15."""
    table = Table("Library", "Warm s", "First s", "QE", "TE", "Speed")
    peer = bench.run("som.peers.fit_minisom", "som")
    for name, result in {"MiniSom": peer, "tfsom": bench.run("som.variants.online")}.items():
        figures = (f"{result[key]:.3f}" for key in ("warm", "first", "qe", "te"))
        table.row(name, *figures, f"{peer['warm'] / result['warm']:.1f}×")


def compression(bench: Bench) -> None:
    """scikit-learn's photographs in blocks of 4×4."""
    table = Table(
        "Image", "Units", "Bits a pixel", "PSNR", "k-means PSNR", "Seconds", "k-means s", "Speed"
    )
    for name, grey, side in [
        ("china", False, 16),
        ("flower", False, 16),
        ("china", True, 16),
        ("china", False, 32),
        ("flower", False, 32),
    ]:
        cells = bench.run("som.variants.compression", name=f"{name}.jpg", grey=grey, side=side)
        table.row(name + ", grey" * grey, side**2, *cells)


def scale(bench: Bench) -> None:
    """Rows × 16 in ten clusters on 32×32, from a sorted file of up to 6.4 GB."""
    table, path = Table("Rows", "Source", "Seconds", "Peak MB", "QE"), bench.cache / "rows.bin"
    for rows, sources in {
        10**7: ["shuffled, in memory", "memmap", "tf.data"],
        10**8: ["memmap", "tf.data"],
    }.items():
        bench.run("som.scale.write", path=str(path), rows=rows)
        for source in filter(bench.wants, sources):
            result = bench.run("som.scale.fit", path=str(path), source=source)
            table.row(
                f"{rows:,}",
                source,
                f"{result['first']:.1f}",
                f"{result['mb']:.0f}",
                f"{result['qe']:.4f}",
            )
        path.unlink()


SUITES = {
    f"som-{suite.__name__}": suite
    for suite in (ordinary, large, wide, overheads, shortcuts, variants, online, compression, scale)
}
