"""GLVQ beside sklvq."""

from benchmarks.harness import Bench, Table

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


SUITES = {"glvq": fit}
