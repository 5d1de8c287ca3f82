"""The scoring that all libraries share."""

import statistics
from collections.abc import Callable, Sequence

from benchmarks.langid import documents
from benchmarks.langid.corpus import KINDS, texts
from benchmarks.worker import timed

Predict = Callable[[list[str]], Sequence[str | None]]


def as_one(code: str | None) -> str | None:
    """With Bosnian, Croatian and Serbian as one language."""
    return "sr" if code in ("bs", "hr") else code


def on_clean_text(corpus: str, languages: list[str], predict: Predict) -> dict:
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


def on_documents(corpus: str, languages: list[str], predict: Predict) -> dict:
    """The accuracy for each kind of document, and large pages a second."""
    result, labels = {}, [as_one(code) for code in languages for _ in range(documents.EACH)]
    for name, kind in documents.KINDS.items():
        answers = map(as_one, predict(documents.written(corpus, languages, kind)))
        result[name] = statistics.fmean(a == b for a, b in zip(answers, labels, strict=True))
    pages = documents.written(corpus, languages, documents.Writer.large_page)
    return result | {"rate": len(pages) / timed(lambda: predict(pages), slow=4)[1]["warm"]}
