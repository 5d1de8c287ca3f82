"""tfsom's side of the language benchmark."""

import pathlib
import time

import numpy as np
import tensorflow as tf

import tfsom
from benchmarks.langid import documents, judging
from benchmarks.langid.corpus import KINDS, texts
from benchmarks.measures import calibration_error
from benchmarks.worker import timed

as_one = np.vectorize(judging.as_one)


def accuracy(corpus: str, languages: list[str]) -> dict:
    predict = tfsom.LanguageIdentifier.pretrained(languages).predict
    return judging.on_clean_text(corpus, languages, predict)


def on_documents(corpus: str, tested: list[str]) -> dict:
    return judging.on_documents(corpus, tested, tfsom.LanguageIdentifier.pretrained().predict)


def garbage(corpus: str) -> dict[str, float]:
    model, result = tfsom.LanguageIdentifier.pretrained(), {}

    def wrong(x: list[str], y: np.ndarray | str = "und") -> float:
        known = model.predict_proba(x)
        is_wrong = as_one(model.languages[known.argmax(axis=1)]) != as_one(y)
        return float(np.mean(is_wrong & (known.max(axis=1) > 0.5)))

    for encoding in documents.ENCODINGS:
        result[f"UTF-8 read as {encoding}"] = wrong(*_joined(documents.mojibake(corpus, encoding)))
    for script, alphabet in documents.SCRIPTS.items():
        result[f"5 random words, {script}"] = wrong(
            documents.random_letters(alphabet, 5, range(2, 10))
        )
    for length in (20, 12, 6):
        x = documents.random_letters(documents.SCRIPTS["Latin"], 1, range(length, length + 1))
        result[f"{length} random Latin letters"] = wrong(x)
    return result


def _spans_right(model: tfsom.LanguageIdentifier, corpus: str) -> str:
    found, labels = [], []
    for sentences in documents.joined(corpus):
        for start, end, code in model.spans("".join(text for text, _ in sentences)):
            found += [code] * (end - start)
        labels += [code for text, code in sentences for _ in text]
    apart, merged = np.mean(np.equal(found, labels)), np.mean(as_one(found) == as_one(labels))
    return f"{apart:.1%}; {merged:.1%} with bs, hr and sr as one"


def _joined(tests: dict[str, list[str]]) -> tuple[list[str], np.ndarray]:
    every = [text for own in tests.values() for text in own]
    return every, np.repeat(list(tests), list(map(len, tests.values())))


def _by_language(model: tfsom.LanguageIdentifier, tests: dict[str, list[str]]) -> dict[str, float]:
    return {code: float(np.mean(model.predict(own) == code)) for code, own in tests.items()}


def details(corpus: str) -> dict:
    """Calibration, unknown languages, other interfaces, and the accuracy of each language."""
    model, figures = tfsom.LanguageIdentifier.pretrained(), {}
    tested = tfsom.LanguageIdentifier.pretrained(list(texts(corpus, "sentences")))
    by_language = {kind: _by_language(tested, texts(corpus, kind)) for kind in KINDS}
    by_language["flores"] = _by_language(model, texts(corpus, "flores"))
    figures["Accuracy of all 100 on FLORES"] = f"{np.mean([*by_language['flores'].values()]):.1%}"
    for kind in KINDS:
        x, y = _joined(texts(corpus, kind))
        known = tested.predict_proba(x)
        error = calibration_error(known, tested.languages[known.argmax(axis=1)] == y)
        figures[f"Calibration error, {kind}"] = f"{error:.3f}"
        is_right = as_one(tested.predict(x)) == as_one(y)
        mean = np.mean([is_right[y == code].mean() for code in tested.languages])
        figures[f"Accuracy with bs, hr and sr as one, {kind}"] = f"{mean:.2%}"
    figures["Characters in the right span"] = _spans_right(tested, corpus)
    confidence = model.predict_proba(_joined(texts(corpus, "unknown"))[0]).max(axis=1)
    figures["Unknown languages: confidence above 0.9"] = f"{np.mean(confidence > 0.9):.1%}"

    x = _joined(texts(corpus, "sentences"))[0]
    shuffled = np.random.default_rng(0).permutation(x).tolist()
    dataset = tf.data.Dataset.from_tensor_slices(x).batch(1024)
    dataset = dataset.map(model, num_parallel_calls=tf.data.AUTOTUNE)
    calls = {
        "`predict`, languages shuffled": lambda: model.predict(shuffled),
        "`dataset.map`, batches of 1,024": lambda: sum(1 for _ in dataset),
    }
    for name, call in calls.items():
        figures[f"Sentences a second in {name}"] = f"{len(x) / timed(call)[1]['warm']:,.0f}"
    alone = timed(lambda: [model.predict(text) for text in shuffled[:500]])[1]["warm"]
    figures["One sentence at a time"] = f"{2 * alone:.2f} ms"
    return {"figures": figures, "by_language": by_language}


def growth(corpus: str, file: str) -> list[str]:
    """Add a language from 300 lines of `file`, and test it on the others."""
    lines = pathlib.Path(file).read_text("utf-8").splitlines()
    old, tests = tfsom.LanguageIdentifier.pretrained(), texts(corpus, "flores")
    start = time.perf_counter()
    new = old.with_languages(lines[:300], ["new"] * 300, verbose=0)
    seconds = time.perf_counter() - start
    before, after = (np.array([*_by_language(model, tests).values()]) for model in (old, new))
    own, loss = np.mean(new.predict(lines[300:]) == "new"), 100 * (before - after)
    return [f"{seconds:.1f}", f"{own:.1%}", f"{loss.mean():.2f}", f"{loss.max():.1f}"]
