"""GLVQ beside sklvq."""

import itertools

from benchmarks.harness import SMALL_TABLES, Bench, Table

KINDS = {"GLVQ": None, "GMLVQ": "matrix", "LGMLVQ": "local"}
CASES = [(name, kind, 5) for kind in KINDS for name in ("satimage", "letter")]


def fit(bench: Bench) -> None:
    """Default fits. sklvq sits out LGMLVQ and Fashion-MNIST, to keep the run short."""
    columns = ["Accuracy", "Seeds", "Calibration error", "Warm s", "First s", "Peak MB"]
    table = Table("Case", *columns, "sklvq accuracy", "sklvq s", "Speed")
    for name, kind, per_class in [*CASES, ("fashion", "GLVQ", 10)]:
        if not bench.wants(case := f"{name}, {kind}"):
            continue
        job = {"data": bench.data(name), "relevance": KINDS[kind], "per_class": per_class}
        ours, beside = bench.run("glvq.ours.fit", **job), ["", "", ""]
        if kind != "LGMLVQ" and name != "fashion" and "sklvq" not in bench.options.skip:
            peer = bench.run("glvq.peers.fit", "glvq", **job)
            speed = peer["warm"] / ours["warm"]
            beside = [f"{peer['accuracy']:.1%}", f"{peer['warm']:.1f}", f"{speed:.1f}×"]
        quality = f"{ours['accuracy']:.1%}", ours["seeds"], f"{ours['calibration']:.3f}"
        cost = f"{ours['warm']:.2f}", f"{ours['first']:.2f}", f"{ours['mb']:.0f}"
        table.row(case, *quality, *cost, *beside)


def small(bench: Bench) -> None:
    """Standardized tables, with the model's making included. Accuracy is on the training rows."""
    table = Table("Data", "Prototypes a class", "sklvq ms", "tfsom ms", "Speed", "Accuracies")
    for name, per_class in itertools.product(filter(bench.wants, SMALL_TABLES), (1, 3)):
        job = {"data": bench.data(name), "per_class": per_class}
        both = bench.run("glvq.peers.small", "glvq", **job), bench.run("glvq.ours.small", **job)
        times, speed = (
            (f"{1000 * own['warm']:.0f}" for own in both),
            both[0]["warm"] / both[1]["warm"],
        )
        accuracies = " / ".join(f"{own['accuracy']:.1%}" for own in both)
        table.row(name, per_class, *times, f"{speed:.1f}×", accuracies)


SUITES = {"glvq": fit, "glvq-small": small}
