"""The shipped language model beside lingua, CLD2, fastText and ELD."""

import os

from benchmarks.harness import Bench, Table
from benchmarks.langid.corpus import KINDS, texts
from benchmarks.langid.documents import KINDS as DOCUMENT_KINDS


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
                "langid.peers.accuracy", "langid", peer=name, corpus=corpus, languages=languages
            )
            for name in names
            if name not in bench.options.skip
        }
        known = next((result["languages"] for result in results.values()), languages)
        results["**tfsom**"] = bench.run("langid.ours.accuracy", corpus=corpus, languages=known)
        for name, result in results.items():
            scores = (f"{100 * result[kind]:.1f}" for kind in KINDS)
            table.row(name, len(known), *scores, f"{result['rate']:,.0f}")


def on_documents(bench: Bench) -> None:
    """Pages and mixed texts, in the languages but English that every library knows."""
    corpus = os.fspath(bench.options.corpus.resolve())
    every = list(texts(corpus, "sentences"))
    tested = [code for code in every if code != "en"]
    for name in ("fastText", "ELD"):
        tested = bench.run("langid.peers.known", "langid", peer=name, languages=tested)
    print(f"{len(tested)} languages\n")
    table = Table("Library", *DOCUMENT_KINDS, "50 kB pages a second")
    for name in ("lingua", "CLD2", "fastText", "ELD", "**tfsom**"):
        if name in bench.options.skip:
            continue
        if "tfsom" in name:
            result = bench.run("langid.ours.on_documents", corpus=corpus, tested=tested)
        else:
            arguments = {"peer": name, "corpus": corpus, "languages": every, "tested": tested}
            result = bench.run("langid.peers.documents", "langid", **arguments)
        scores = (f"{100 * result[kind]:.0f}" for kind in DOCUMENT_KINDS)
        table.row(name, *scores, f"{result['rate']:,.0f}")


def garbage(bench: Bench) -> None:
    """The share of texts that get a wrong language with a confidence above 0.5."""
    table = Table("Text", "Wrong above 0.5")
    result = bench.run("langid.ours.garbage", corpus=os.fspath(bench.options.corpus.resolve()))
    for name, share in result.items():
        table.row(name, f"{share:.1%}")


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


SUITES = {f"langid-{suite.__name__}": suite for suite in (peers, garbage, details, growth)}
SUITES["langid-documents"] = on_documents
