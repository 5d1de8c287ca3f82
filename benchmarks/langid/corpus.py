"""The test texts."""

import pathlib

KINDS = ("sentences", "word-pairs", "single-words")


def texts(corpus: str, kind: str) -> dict[str, list[str]]:
    paths = sorted(pathlib.Path(corpus, "test", kind).glob("*.txt"))
    return {path.stem: path.read_text("utf-8").removesuffix("\n").split("\n") for path in paths}
