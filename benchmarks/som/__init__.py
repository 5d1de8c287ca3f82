"""The SOM beside fastersom, XPySom and faiss."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import Bench, Table

CASES = [("pixels", 16), ("patches", 30), ("fashion", 30), ("patches", 100)]
OUR_WIDTH = 0.5
# Ours counts if its errors are at most this factor of the peer's, and this far above it.
QUANTIZATION_BAR, TOPOGRAPHIC_BAR = 1.005, 0.015
WIDENING = 1.2

Result = dict[str, float]


def _cases(bench: Bench) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, side in CASES:
        if bench.wants(case := f"{name} {side}x{side}"):
            yield case, {"data": bench.data(name), "side": side}


def fit(bench: Bench) -> None:
    """Training, at the width of fastersom's last epoch under its defaults and at ours."""
    table = Table("Case", "Library", "Width", "Warm s", "First s", "Peak MB", "QE", "TE", "Speed")
    for case, job in _cases(bench):
        theirs = math.ceil(job["side"] / 2) / 2 * 0.1**0.9
        for width in (theirs, OUR_WIDTH):
            for library, result in _contest(bench, job, width):
                table.row(
                    case,
                    library,
                    *(f"{result[key]:.3f}" for key in ("width", "warm", "first")),
                    f"{result['mb']:.0f}",
                    *(f"{result[key]:.4f}" for key in ("qe", "te")),
                    f"{result['speed']:.1f}×" + ("" if result["counts"] else " (worse map)"),
                )


def _contest(bench: Bench, job: dict[str, Any], width: float) -> Iterator[tuple[str, Result]]:
    weights = str(bench.cache / "weights.npy")

    def peer(name: str) -> Result:
        timing = bench.run(f"som.peers.fit_{name}", "som", **job, width=width, output=weights)
        return timing | bench.run("som.ours.judge", **job, weights=weights) | {"width": width}

    def ours(width: float, **options: Any) -> Result:
        result = bench.run("som.ours.fit", **job, width=width, output=weights, **options)
        return result | {"width": width}

    def rated(result: Result) -> Result:
        close = result["qe"] <= QUANTIZATION_BAR * bar["qe"]
        counts = close and result["te"] <= bar["te"] + TOPOGRAPHIC_BAR
        return result | {"speed": bar["warm"] / result["warm"], "close": close, "counts": counts}

    bar = peer("fastersom")
    yield "fastersom", rated(bar)
    variants = {"tfsom": {}}
    if width != OUR_WIDTH:
        variants["tfsom, exact, 10 epochs"] = {"exact": True, "epochs": 10}
    for name, options in variants.items():
        yield name, (result := rated(ours(width, **options)))
        # The two errors trade against each other, so a lower QE can buy a lower TE.
        while result["close"] and not result["counts"]:
            result = rated(
                ours(result["width"] * (WIDENING**0.5 if options else WIDENING), **options)
            )
            if result["counts"] or not result["close"]:
                yield f"{name}, widened", result
    # On the large map XPySom would take longer than all other runs together.
    if "xpysom" not in bench.options.skip and job["side"] <= 30 and width != OUR_WIDTH:
        yield "XPySom", rated(peer("xpysom"))


def predict(bench: Bench) -> None:
    """The BMUs of all rows, for one trained codebook."""
    table = Table("Case", "tfsom s", "fastersom s", "faiss.knn s", "Speed against fastersom")
    weights = str(bench.cache / "weights.npy")
    for case, job in _cases(bench):
        bench.run("som.ours.fit", **job, width=OUR_WIDTH, output=weights)
        times = [bench.run("som.ours.predict", **job, weights=weights)["warm"]] + [
            bench.run(f"som.peers.predict_{peer}", "som", **job, weights=weights)["warm"]
            for peer in ("fastersom", "faiss")
        ]
        table.row(case, *(f"{time:.3f}" for time in times), f"{times[1] / times[0]:.1f}×")


def overheads(bench: Bench) -> None:
    """What `tf.data` and tracing add."""
    table = Table("Case", "Array s", "Dataset s", "Bare pass s", "Extra, in bare passes")
    for case, job in _cases(bench):
        if job["side"] <= 30:
            times = bench.run("som.ours.pipeline", **job)
            extra = (times["dataset"] - times["array"]) / times["bare"]
            table.row(case, *(f"{time:.3f}" for time in times.values()), f"{extra:.1f}")
    print()
    table = Table("2,000 rows", "Warm s", "First s")
    for features, side in [(3, 10), (3, 20), (16, 20)]:
        times = bench.run("som.ours.small", features=features, side=side)
        table.row(
            f"{features} features, {side}x{side}", f"{times['warm']:.3f}", f"{times['first']:.3f}"
        )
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
    for suite in (fit, predict, overheads, shortcuts, variants, online, compression, scale)
}
