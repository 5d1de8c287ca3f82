"""The language identifier as a Keras model."""

import functools
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import checks, files, labels, saving
from tfsom.core.data.rows import Rows
from tfsom.core.model import Model
from tfsom.core.training.trainer import FitArguments, Request, Trainer
from tfsom.langid import calibration, network, scoring, spans, trigrams
from tfsom.langid.layers import LanguageFeatures
from tfsom.langid.options import Options
from tfsom.langid.parameters import Codes, Parameters, positions
from tfsom.langid.pretrained import archive
from tfsom.langid.spans import Span
from tfsom.langid.text import texts, words
from tfsom.langid.training import growing
from tfsom.langid.training.trainer import TextTrainer


@keras.saving.register_keras_serializable(saving.PACKAGE)
class LanguageIdentifier(Model):
    """Names the language of a text, or "und" where it finds none.

    A network with one hidden layer gives each word a probability for each language, and a text's
    score is the sum of their logarithms. Features without n-grams are averaged over the text first.
    Markup does not count, a long text is judged by samples, and a mixed one gets its main language.

    `fit` takes texts and labels, a dataset of `(text, label)`, or the path of a folder with a
    subfolder of text files for each language. `y` may then map the subfolders' names to codes.

    Args:
        features: a `LanguageFeatures`, whose options the model copies.
        hidden_units, activation, learning_rate: the network's; see `NetworkClassifier`.
        languages: the codes that it may answer; by default all that it was trained on.
        seed: fixes the result.
    """

    default_epochs = 10
    labelled = True
    options_type = Options
    _compiles = True

    def __init__(
        self,
        features: LanguageFeatures | None = None,
        *,
        hidden_units: int = 128,
        activation: str = "relu",
        learning_rate: float = 0.005,
        languages: Codes = None,
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(locals())
        self.supports_jit = False  # XLA has no strings.

    @classmethod
    def pretrained(cls, languages: Codes = None) -> Self:
        """The model for 100 languages that ships in the package, restricted to `languages`."""
        config, layout, weights = archive.read_model()
        model = cls.from_config(config | {"languages": languages})
        model.build_from_config(layout)
        model.set_weights(weights)
        return model

    @property
    def input_dtype(self) -> str:
        """Keras traces a model that it exports with this type."""
        return "string"

    @property
    def languages(self) -> np.ndarray:
        """The codes that it may answer, in the order of the columns of `predict_proba`."""
        own = self.snapshot()
        return own.classes[own.columns]

    def predict(
        self, x: Any, *, languages: Codes = None, batch_size: int | None = None, verbose: Any = None
    ) -> np.ndarray:
        """Each text's code, or one for a lone string. `verbose` is as in Keras, and unused."""
        own = self.snapshot().among(languages)
        answers, chosen = own.answers, self._by_rows(own.best, x, batch_size)
        return answers[chosen[0] if isinstance(x, str | bytes) else chosen]

    def predict_proba(
        self, x: Any, *, languages: Codes = None, batch_size: int | None = None
    ) -> np.ndarray:
        """Calibrated probabilities, (texts, languages). What a row leaves of 1 is that of "und"."""
        rows = self._by_rows(self.snapshot().among(languages).probabilities, x, batch_size)
        return rows[0] if isinstance(x, str | bytes) else rows

    def top_k(
        self, x: Any, k: int = 3, *, languages: Codes = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The k likeliest answers, "und" among them, and their probabilities; both (texts, k)."""
        checks.integer("k", k)
        answers = self.snapshot().among(languages).answers
        every = _with_rest(self.predict_proba(x, languages=languages))
        best = tf.math.top_k(every, min(k, len(answers)))
        return answers[best.indices.numpy()], best.values.numpy()

    def shares(
        self, x: Any, *, languages: Codes = None, batch_size: int | None = None
    ) -> list[dict[str, float]] | dict[str, float]:
        """Each language's part of a text's prose, such as `{"pl": 0.7, "en": 0.3}`, largest first.

        The parts add up to 1, with "und" for what is in none of the languages. There is a dict for
        each text, or one for a lone string.
        """
        own = self.snapshot().among(languages)
        answers = own.answers.tolist()
        every = _with_rest(self._by_rows(own.shares, x, batch_size))
        # Rounding leaves a little for "und".
        found = [
            {answers[k]: float(row[k]) for k in np.argsort(-row, stable=True) if row[k] > 1e-5}
            for row in every
        ]
        return found[0] if isinstance(x, str | bytes) else found

    def spans(self, text: str | bytes, *, languages: Codes = None) -> list[Span]:
        """Where each language is in one text: `(start, end, language)`, in order and without gaps.

        `text[start:end]` is the span. Markup and punctuation go with the prose beside them.
        """
        if not isinstance(text, str | bytes):
            raise checks.DataError(f"`spans` takes one string. Received: {type(text).__name__}")
        own = self.snapshot().among(languages)
        with self._own_device():
            return spans.find(text, own.judge, own.answers)

    def score(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """The share of texts that get their own label."""
        counts = self.confusion_matrix(x, y, sample_weight=sample_weight)
        return float(counts.trace() / counts.sum())

    def confusion_matrix(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Texts by true language down and answer across; the last row and column are "und"."""
        own, rows = self.snapshot(), self._read(x, y, sample_weight, labelled=True)
        outcomes = (
            (own.right_answers(batch.y), own.best(batch.x).numpy(), batch.weight)
            for batch in rows.batches()
        )
        return labels.confusion(outcomes, len(own.answers))

    def with_languages(self, x: Any, y: Any = None, **keywords: Any) -> "LanguageIdentifier":
        """A new model that also knows the new languages in the data. Takes the arguments of `fit`.

        The scores of the old languages among themselves do not change. The data needs some texts
        of each that is not one of the 100 shipped ones.
        """
        old, arguments = self.snapshot(), FitArguments.of(keywords, epochs=growing.EPOCHS)
        with self.distribute_strategy.scope():
            new = type(self)(**growing.larger(self.options), seed=self.seed)
        new._fit(x, y, arguments, functools.partial(growing.GrowingTrainer, old, new.options))
        if old.chosen:
            new.options.languages = [
                *old.chosen,
                *np.setdiff1d(new.languages, old.classes).tolist(),
            ]
        return new

    def export(
        self,
        filepath: files.Path,
        format: str | None = None,
        *,
        input_signature: Any = None,
        **keywords: Any,
    ) -> None:
        """Write a SavedModel whose `serve` takes a vector of strings."""
        signature = input_signature or [tf.TensorSpec([None], tf.string)]
        # A server may have been built without XLA.
        self._compiles = False
        try:
            super().export(filepath, format, input_signature=signature, **keywords)
        finally:
            self._compiles = True

    def __call__(self, x: Any, **keywords: Any) -> Any:
        if not (tf.is_tensor(x) or isinstance(x, keras.KerasTensor)):
            shape = [] if isinstance(x, str | bytes) else [-1]
            x = tf.reshape(tf.constant(texts.as_bytes(x), tf.string), shape)
        return super().__call__(x, **keywords)

    def call(self, x: tf.Tensor, shares: bool = False) -> dict[str, tf.Tensor]:
        """`label`, its `confidence`, and `probabilities`, for strings of any shape.

        With `shares=True` also `shares`, in the shape of `probabilities`.
        """
        if x.dtype != tf.string:
            raise checks.DataError(f"Texts must be strings. Received: {x.dtype.name}")
        return self.snapshot().outputs(x, shares)

    def compute_output_spec(self, x: Any, shares: bool = False) -> dict[str, keras.KerasTensor]:
        by_language = ["probabilities", *["shares"] * shares]
        return {
            "label": keras.KerasTensor(x.shape, "string"),
            "confidence": keras.KerasTensor(x.shape),
        } | {name: keras.KerasTensor((*x.shape, len(self.languages))) for name in by_language}

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"features": self.options.features.config()}

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {"classes": self._classes.tolist()}

    def _rows(self, *parts: Any, **keywords: Any) -> Rows:
        return texts.read_texts(*parts, **keywords)

    def _trainer(self, request: Request) -> Trainer:
        return TextTrainer(self.options, request)

    def _add_weights(self, width: int, **layout: Any) -> None:
        if "classes" not in layout:
            raise ValueError("The model gets its languages from `fit` or from `tfsom.load`.")
        self._classes: np.ndarray = np.array(layout["classes"])
        positions(self._classes, self.options.languages)
        settings = self.options.features
        self.layer = LanguageFeatures(**vars(settings), dtype="float32", name="features")
        self.layer.build((None,))
        self.network = network.Network(settings.width, self.options, len(self._classes))
        fixed = {"initializer": "zeros", "dtype": "float32", "autocast": False, "trainable": False}
        self.scripts = self.add_weight(shape=(words.SCRIPTS,), name="scripts", **fixed)
        self.calibration = self.add_weight(
            shape=calibration.UNCALIBRATED.shape, name="calibration", **fixed
        )
        self.trigram_weights = trigrams.TrigramWeights(settings.buckets)

    def _holders(self) -> Parameters:
        options, weights = self.options, tuple(self.network.weights)
        reader = scoring.Reader(
            options.features,
            self.layer.table,
            options.activation,
            weights,
            self.scripts,
            trigrams.Trigrams(*self.trigram_weights.weights),
            self._compiles,
        )
        return Parameters(reader, self.calibration, self._classes, options.languages)


def _with_rest(known: np.ndarray) -> np.ndarray:
    """With a last column for "und"."""
    return np.concatenate([known, np.maximum(1 - known.sum(-1, keepdims=True), 0)], axis=-1)
