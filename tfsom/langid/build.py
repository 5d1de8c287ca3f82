"""Train the shipped model: `python -m tfsom.langid.build CORPUS`.

CORPUS holds `train/LANG/*.txt` with a sentence on each line, and optionally
`words/LANG.subtitles.txt` with lines of `word count` and `words/LANG.web.txt` with words by rank.
"""

import argparse
import pathlib
from collections.abc import Iterator

import keras
import numpy as np

from tfsom.core import labels
from tfsom.core.data.rows import Batch, concatenate
from tfsom.langid import calibration, scoring
from tfsom.langid.layers import LanguageFeatures
from tfsom.langid.model import LanguageIdentifier
from tfsom.langid.pretrained import archive, spellings
from tfsom.langid.text import folders, texts
from tfsom.langid.training import vocabulary

BUCKETS, DIMENSIONS = 400_000, 40
HELD_OUT_SENTENCES = 100
# A full word list counts as much as so many words of running text; a short one counts less.
LIST_WEIGHT, FULL_LIST = 20_000, 20_000
# Turkish capitals fold to other letters than their small ones do, and need examples of their own.
CAPITALS_WEIGHT, CAPITALS_LANGUAGES = 0.02, ("az", "tr")

Counts = dict[bytes, float]
# Each language's lines, in a list for each of its spellings.
Sentences = dict[str, list[list[str]]]


def build(corpus: pathlib.Path, output: pathlib.Path, epochs: int) -> None:
    sentences: Sentences = {}
    held_out = []
    for code, files in folders.find(corpus / "train").items():
        # The end of one file, so that sentences of the same article are seldom on both sides.
        files.sort(key=lambda path: ("flores" in path.name) + 2 * ("ntrex" in path.name))
        for lines in spellings.of_sentences(code, list(folders.lines(files))):
            cut = len(lines) - min(HELD_OUT_SENTENCES, len(lines) // 16 + 1)
            sentences.setdefault(code, []).append(lines[:cut])
            held_out.append(_batch(lines[cut:], code))
    validation = concatenate(held_out)

    features = LanguageFeatures(buckets=BUCKETS, dimensions=DIMENSIONS)
    model = LanguageIdentifier(features, seed=0, name="pretrained")
    rows = texts.TextRows(lambda: _training_rows(corpus, sentences))
    # The loss of single words may be lowest early on, but the accuracy is highest in the end.
    latest: dict[str, list[np.ndarray]] = {}
    keep = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: latest.update(weights=model.get_weights())
    )
    unseen = validation.x, validation.y
    model.fit(rows, epochs=epochs, validation_data=unseen, callbacks=[keep], verbose=2)
    model.set_weights(latest["weights"])
    _calibrate(model, [len(sentences[code]) for code in model.languages], validation)
    sample = vocabulary.gather([validation], by_words=True, holds_out=False)
    archive.write(model, {code: own.counts for code, own in sample.items()}, output)
    print(f"Wrote {output}: {output.stat().st_size / 1e6:.1f} MB")


def _calibrate(model: LanguageIdentifier, spelled: list[int], held_out: Batch) -> None:
    """Correct the output layer, given in how many ways each language is spelled."""
    kernel, bias = model.network.weights[2:]
    # Two spellings share their language's draws, so each would be half as likely in every word.
    bias.assign_add(np.log(spelled))
    pieces = scoring.first_pieces(model.snapshot().reader, held_out.x)
    y = labels.encode(held_out.y, model.languages)
    # The network has learned its rare words by heart, and so is too sure of new ones.
    sharpness = calibration.of_distinct_words(pieces, y)
    for weight in (kernel, bias):
        weight.assign(sharpness * weight.numpy())
    model.calibration.assign(calibration.fit(pieces._replace(logits=sharpness * pieces.logits), y))


def _training_rows(corpus: pathlib.Path, sentences: Sentences) -> Iterator[Batch]:
    english = _listed_words(corpus, "en")
    for code, spelled in sentences.items():
        sizes = [sum(map(len, own)) for own in spelled]
        for own, size in zip(spelled, sizes, strict=True):
            yield _batch(own, code, np.full(len(own), max(sizes) / size))
        lines = [line for own in spelled for line in own]
        if code in CAPITALS_LANGUAGES:
            capitals = [line.replace("i", "İ").upper() for line in lines]
            yield _batch(capitals, code, np.full(len(lines), CAPITALS_WEIGHT))
        # The lists have English mixed in. Such a word stays only if the sentences have it too.
        attested = _count(_batch(lines, code))
        listed = _listed_words(corpus, code)
        kept = [word for word in listed if code == "en" or word in attested or word not in english]
        if kept:
            yield _batch(kept, code, np.array([listed[word] for word in kept]))


def _listed_words(corpus: pathlib.Path, code: str) -> Counts:
    total: Counts = {}
    for path in sorted(corpus.glob(f"words/{code}.*.txt")):
        lines = [line.rsplit(" ", 1) for line in folders.lines([path])]
        if "subtitles" in path.name:
            weight = np.array([float(line[-1]) for line in lines])
        else:
            weight = 1 / (np.arange(len(lines)) + 10)
        for listed in spellings.of_words(code, [line[0] for line in lines]):
            counts = _count(_batch(listed, code, weight))
            scale = LIST_WEIGHT * min(1, len(counts) / FULL_LIST) / sum(counts.values())
            total |= {word: total.get(word, 0) + scale * count for word, count in counts.items()}
    return total


def _batch(lines: list[str] | list[bytes], code: str, weight: np.ndarray | None = None) -> Batch:
    return Batch(texts.as_bytes(lines), np.full(len(lines), code), weight)


def _count(batch: Batch) -> Counts:
    return vocabulary.gather([batch], by_words=True, holds_out=False)[batch.y[0]].counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tfsom.langid.build", description=__doc__)
    parser.add_argument("corpus", type=pathlib.Path)
    parser.add_argument("--output", type=pathlib.Path, default=archive.PATH)
    parser.add_argument("--epochs", type=int, default=10)
    build(**vars(parser.parse_args()))
