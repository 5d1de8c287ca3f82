"""The ELM beside hpelm and scikit-learn."""

from benchmarks.harness import SMALL_TABLES, Bench, Table

FIXED_C = 1.0
# Liang, Huang, Saratchandran and Sundararajan (2006): units, training rows and test score.
PUBLISHED = {
    "segment": (180, 1500, 0.9507),
    "satimage": (400, 4435, 0.8897),
    "abalone": (25, 3000, 0.0771),
}


def fit(bench: Bench) -> None:
    """Fashion-MNIST at a fixed C, and with C chosen."""
    peak, notes = bench.run("elm.ours.peak"), []
    table = Table("Units", "C", "Library", "Accuracy", "Warm s", "Peak MB", "tfsom's speed")
    for units, C in [(1000, FIXED_C), (4000, FIXED_C), (1000, "auto")]:
        if not bench.wants(f"{units} units, C {C}"):
            continue
        job = {"data": bench.data("fashion"), "units": units, "C": C}
        results = {"tfsom": (ours := bench.run("elm.ours.fit", **job))}
        results["tfsom, the peers' layer"] = bench.run("elm.ours.fit", **job, as_peers=True)
        for precision in ("double", "single") if C != "auto" else ():
            results[f"hpelm, {precision}"] = bench.run(
                "elm.peers.fit_hpelm", "elm", **job, precision=precision
            )
        results["NumPy and scikit-learn"] = ridge = bench.run("elm.peers.fit_ridge", "elm", **job)
        for name, result in results.items():
            figures = f"{result['accuracy']:.1%}", f"{result['warm']:.2f}", f"{result['mb']:.0f}"
            table.row(units, C, name, *figures, f"{result['warm'] / ours['warm']:.2f}×")
        # H, and one triangle of HᵀH.
        share = 60_000 * units * (2 * 784 + units) / ours["warm"] / peak
        notes.append(
            f"{units} units, C {C}: {share:.0%} of the peak of {peak / 1e9:.0f} GFLOP/s; "
            f"calibration error {ours['calibration']:.3f}; "
            f"scikit-learn after H, {ridge['after H']:.2f} s"
        )
    print("", *notes, sep="\n")


def small(bench: Bench) -> None:
    """200 units on standardized tables, with the model's making included."""
    table = Table("Data", "hpelm ms", "tfsom ms, C = 1", "tfsom ms, C chosen", "Speed at C = 1")
    for name in filter(bench.wants, SMALL_TABLES):
        peer = bench.run("elm.peers.small", "elm", data=bench.data(name))
        ours = [bench.run("elm.ours.small", data=bench.data(name), C=C) for C in (FIXED_C, "auto")]
        table.row(name, *(f"{1000 * time:.1f}" for time in (peer, *ours)), f"{peer / ours[0]:.2f}×")


def stream(bench: Bench) -> None:
    """Memory must not grow with the rows."""
    table = Table("Streamed rows", "Seconds", "Peak MB")
    for rows in (10**6, 10**7):
        result = bench.run("elm.ours.stream", rows=rows)
        table.row(f"{rows:,}", f"{result['first']:.1f}", f"{result['mb']:.0f}")


def published(bench: Bench) -> None:
    """Test accuracy, or RMSE for abalone."""
    table = Table("Data", "Units", "Published", "Reproduced", "With our defaults")
    for name, (units, rows, figure) in PUBLISHED.items():
        job = {"data": bench.data(name), "units": units, "train_rows": rows}
        scores = bench.run(
            "elm.ours.published", **job, classifies=name != "abalone", shuffles=name != "satimage"
        )
        table.row(name, units, *(f"{score:.4f}" for score in (figure, *scores)))


SUITES = {f"elm-{suite.__name__}": suite for suite in (fit, small, stream, published)}
