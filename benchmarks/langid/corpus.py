"""The test texts, and the scoring that all libraries share."""

import pathlib
import statistics
from collections.abc import Callable, Sequence

from benchmarks.worker import timed

KINDS = ("sentences", "word-pairs", "single-words")


def texts(corpus: str, kind: str) -> dict[str, list[str]]:
    paths = sorted(pathlib.Path(corpus, "test", kind).glob("*.txt"))
    return {path.stem: path.read_text("utf-8").removesuffix("\n").split("\n") for path in paths}


def judge(corpus: str, languages: list[str], predict: Callable[[list[str]], Sequence[str]]) -> dict:
    """Mean accuracy over `languages` for each kind of text, and sentences a second."""
    result: dict = {"languages": languages}
    for kind in KINDS:
        tests = texts(corpus, kind)
        every = [text for code in languages for text in tests[code]]
        if kind == "sentences":
            answers, timing = timed(lambda every=every: predict(every))
            result["rate"] = len(every) / timing["warm"]
        else:
            answers = predict(every)
        rest = iter(answers)
        shares = [statistics.fmean(next(rest) == code for _ in tests[code]) for code in languages]
        result[kind] = statistics.fmean(shares)
    return result
