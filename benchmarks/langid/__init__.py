"""The shipped language model beside lingua, CLD2, fastText and ELD."""

import os

from benchmarks.harness import Bench, Table
from benchmarks.langid.corpus import KINDS, texts


def peers(bench: Bench) -> None:
    """Each peer on the languages that it knows, and we on the same."""
    corpus = os.fspath(bench.options.corpus.resolve())
    every = list(texts(corpus, "sentences"))
    table = Table(
        "Library", "Languages", "Sentences", "Word pairs", "Single words", "Sentences a second"
    )
    contests = [(["lingua", "CLD2"], every), (["fastText"], every), (["ELD"], every)]
    for names, languages in [*contests, (["lingua"], ["en", "it", "nl"])]:
        results = {
            name: bench.run(
                f"langid.peers.{name.lower()}", "langid", corpus=corpus, languages=languages
            )
            for name in names
            if name not in bench.options.skip
        }
        known = next((result["languages"] for result in results.values()), languages)
        results["**tfsom**"] = bench.run("langid.ours.accuracy", corpus=corpus, languages=known)
        for name, result in results.items():
            scores = (f"{100 * result[kind]:.1f}" for kind in KINDS)
            table.row(name, len(known), *scores, f"{result['rate']:,.0f}")


def details(bench: Bench) -> None:
    """Calibration and other interfaces, and the model card's table."""
    result = bench.run("langid.ours.details", corpus=os.fspath(bench.options.corpus.resolve()))
    table = Table("Measure", "Figure")
    for row in result["figures"].items():
        table.row(*row)
    print()
    table = Table("Code", "Sentences", "Word pairs", "Single words", "FLORES")
    for code in result["by_language"]["flores"] | result["by_language"]["sentences"]:
        scores = (kind.get(code) for kind in result["by_language"].values())
        table.row(code, *("" if score is None else f"{100 * score:.0f}" for score in scores))


def growth(bench: Bench) -> None:
    """One new language at a time. The others' loss is in points of accuracy on FLORES."""
    table = Table("New language", "Seconds", "Its accuracy", "Others' mean loss", "Worst loss")
    for file in bench.options.new_languages:
        paths = {"corpus": bench.options.corpus, "file": file}
        paths = {name: os.fspath(path.resolve()) for name, path in paths.items()}
        table.row(file.stem, *bench.run("langid.ours.growth", **paths))


SUITES = {f"langid-{suite.__name__}": suite for suite in (peers, details, growth)}
