"""The language identifier as a Keras model."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import checks, files, graphs, labels, saving, training
from tfsom.core.model import Model
from tfsom.core.rows import Batch, Rows
from tfsom.langid import confidence, evidence, growing, network, shipped, texts, vocabulary
from tfsom.langid.features import LanguageFeatures
from tfsom.langid.trainer import TextTrainer
from tfsom.langid.vocabulary import UNDETERMINED

Codes = Sequence[str] | None


@dataclasses.dataclass(eq=False)
class Options(network.NetworkOptions):
    features: Any
    languages: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.features, dict | None):
            self.features = LanguageFeatures(**self.features or {})
        if not isinstance(self.features, LanguageFeatures):
            raise ValueError(
                f"`features` must be a `LanguageFeatures`. Received: {self.features!r}"
            )
        self.features, self.languages = self.features.settings, _codes(self.languages)


@keras.saving.register_keras_serializable(saving.PACKAGE)
class LanguageIdentifier(Model):
    """Names the language of a text, or "und" where it finds none.

    A network with one hidden layer gives each word a probability for each language, and a text's
    score is the sum of their logarithms. Features without n-grams are averaged over the text first.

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
        options = Options(hidden_units, activation, learning_rate, features, languages)
        super().__init__(options, seed=seed, name=name, **unknown)

    @classmethod
    def pretrained(cls, languages: Codes = None) -> Self:
        """The model for 100 languages that ships in the package, restricted to `languages`."""
        config, layout, weights = shipped.read_model()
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
        self._fitted_features()
        return self._classes[self._columns(self._classes)]

    def predict(
        self, x: Any, *, languages: Codes = None, batch_size: int | None = None, verbose: Any = None
    ) -> np.ndarray:
        """Each text's code, or one for a lone string. `verbose` is as in Keras, and unused."""
        reader, parameters, columns = self._inputs(languages)
        answers = np.append(self._classes[columns], UNDETERMINED)
        chosen = self._by_rows(
            lambda batch: _answers(batch, reader, parameters, columns), x, batch_size
        )
        return answers[chosen[0] if isinstance(x, str | bytes) else chosen]

    def predict_proba(
        self, x: Any, *, languages: Codes = None, batch_size: int | None = None
    ) -> np.ndarray:
        """Calibrated probabilities, (texts, languages). What a row leaves of 1 is that of "und"."""
        inputs = self._inputs(languages)
        rows = self._by_rows(lambda batch: _probabilities(batch, *inputs), x, batch_size)
        return rows[0] if isinstance(x, str | bytes) else rows

    def top_k(
        self, x: Any, k: int = 3, *, languages: Codes = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The k likeliest answers, "und" among them, and their probabilities; both (texts, k)."""
        checks.integer("k", k)
        answers = np.append(self._classes[self._inputs(languages)[2]], UNDETERMINED)
        known = self.predict_proba(x, languages=languages)
        every = np.concatenate([known, np.maximum(1 - known.sum(-1, keepdims=True), 0)], axis=-1)
        best = tf.math.top_k(every, min(k, len(answers)))
        return answers[best.indices.numpy()], best.values.numpy()

    def score(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """The share of texts that get their own label."""
        return self._measure(self._read(x, y, sample_weight, labelled=True))["accuracy"]

    def confusion_matrix(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Texts by true language down and answer across; the last row and column are "und"."""
        rows, inputs = self._read(x, y, sample_weight, labelled=True), self._inputs(None)
        outcomes = (
            (self._right_answers(batch.y), _answers(batch.x, *inputs).numpy(), batch.weight)
            for batch in rows.batches()
        )
        return labels.confusion(outcomes, len(self.languages) + 1)

    def with_languages(self, x: Any, y: Any = None, **keywords: Any) -> "LanguageIdentifier":
        """A new model that also knows the new languages in the data. Takes the arguments of `fit`.

        The scores of the old languages among themselves do not change. The data needs some texts
        of each that is not one of the 100 shipped ones.
        """
        self._fitted_features()
        return growing.grown(self, x, y, keywords)

    def export(
        self, filepath: files.Path, *format: str, input_signature: Any = None, **keywords: Any
    ) -> None:
        """Write a SavedModel whose `serve` takes a vector of strings."""
        signature = input_signature or [tf.TensorSpec([None], tf.string)]
        # A server may have been built without XLA.
        self._compiles = False
        try:
            super().export(filepath, *format, input_signature=signature, **keywords)
        finally:
            self._compiles = True

    def __call__(self, x: Any, **keywords: Any) -> Any:
        if not (tf.is_tensor(x) or isinstance(x, keras.KerasTensor)):
            shape = [] if isinstance(x, str | bytes) else [-1]
            x = tf.reshape(tf.constant(texts.as_bytes(x), tf.string), shape)
        return super().__call__(x, **keywords)

    def call(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        """`label`, its `confidence`, and `probabilities`, for strings of any shape."""
        if x.dtype != tf.string:
            raise checks.DataError(f"Texts must be strings. Received: {x.dtype.name}")
        answers, shape = np.append(self.languages, UNDETERMINED), tf.shape(x)
        known = _probabilities(tf.reshape(x, [-1]), *self._inputs(None))
        known = tf.reshape(known, tf.concat([shape, [len(answers) - 1]], axis=0))
        known = tf.ensure_shape(known, x.shape.concatenate(len(answers) - 1))
        return {
            "label": tf.gather(answers, _choose(known)),
            "confidence": tf.reduce_max(known, axis=-1),
            "probabilities": known,
        }

    def compute_output_spec(self, x: Any) -> dict[str, keras.KerasTensor]:
        return {
            "label": keras.KerasTensor(x.shape, "string"),
            "confidence": keras.KerasTensor(x.shape),
            "probabilities": keras.KerasTensor((*x.shape, len(self.languages))),
        }

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"features": self.options.features.config()}

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {"classes": self._classes.tolist()}

    def _rows(self, *parts: Any, **keywords: Any) -> Rows:
        return texts.read(*parts, **keywords)

    def _trainer(self, request: training.Request) -> training.Trainer:
        return TextTrainer(self, request)

    def _add_weights(self, width: int, **layout: Any) -> None:
        if "classes" not in layout:
            raise ValueError("The model gets its languages from `fit` or from `tfsom.load`.")
        self._classes: np.ndarray = np.array(layout["classes"])
        self._columns(self._classes)
        settings = self.options.features
        self.layer = LanguageFeatures(**vars(settings), dtype="float32", name="features")
        self.layer.build((None,))
        self.network = network.Network(settings.width, self.options, len(self._classes))
        fixed = {"initializer": "zeros", "dtype": "float32", "autocast": False, "trainable": False}
        self.scripts = self.add_weight(shape=(vocabulary.SCRIPTS,), name="scripts", **fixed)
        self.calibration = self.add_weight(
            shape=confidence.UNCALIBRATED.shape, name="calibration", **fixed
        )

    def _columns(self, classes: np.ndarray, languages: Codes = None) -> np.ndarray:
        """The positions in `classes` of the chosen languages."""
        chosen = _codes(languages) or self.options.languages
        if chosen is None:
            return np.arange(len(classes), dtype=np.int32)
        if unknown := sorted(set(chosen) - set(classes)):
            raise ValueError(f"The model does not know {unknown}. It knows: {' '.join(classes)}")
        return np.searchsorted(classes, chosen).astype(np.int32)

    def _reader(self) -> evidence.Reader:
        *weights, scripts = map(graphs.read, (*self.network.weights, self.scripts))
        features = self.options.features, self.layer.read_table()
        return evidence.Reader(
            *features, self.options.activation, tuple(weights), scripts, self._compiles
        )

    def _inputs(self, languages: Codes) -> tuple[evidence.Reader, tf.Tensor, np.ndarray]:
        self._fitted_features()
        parameters = graphs.read(self.calibration)
        return self._reader(), parameters, self._columns(self._classes, languages)

    def _right_answers(self, y: Any) -> np.ndarray:
        """Each label's place in `languages`, or past their end if it is "und" or was left out."""
        every = np.unique(np.append(self._classes, UNDETERMINED))
        places = np.full(len(every), len(self.languages))
        places[labels.encode(self.languages, every)] = np.arange(len(self.languages))
        return places[labels.encode(vocabulary.as_codes(y), every)]

    def _measure(self, rows: Rows) -> training.Logs:
        inputs, sums = self._inputs(None), np.zeros(3)
        for x, y, weight in map(Batch.weighed, rows.batches()):
            codes = vocabulary.as_codes(y)
            own = np.where(codes == UNDETERMINED, -1, np.searchsorted(self._classes, codes))
            loss, answers = (part.numpy() for part in _judge(x, own, *inputs))
            sums += training.tally(loss, answers == self._right_answers(y), weight)
        return training.mean_loss_and_accuracy(sums)


def _codes(languages: Any) -> list[str] | None:
    if languages is None:
        return None
    codes = [str(code) for code in ([languages] if isinstance(languages, str) else languages)]
    if not codes or len(set(codes)) < len(codes):
        raise ValueError(f"`languages` must list some codes, each once. Received: {codes}")
    return codes


@graphs.traced
def _probabilities(
    x: tf.Tensor, reader: evidence.Reader, parameters: tf.Tensor, columns: tf.Tensor
) -> tf.Tensor:
    def block(texts: tf.Tensor) -> tf.Tensor:
        sums, counts = reader.pieces(texts).by_text(tf.size(texts))
        return confidence.probabilities(sums, counts, parameters, columns)

    return evidence.in_blocks(block, x, tf.size(columns))


def _choose(known: tf.Tensor) -> tf.Tensor:
    """The likeliest column, or the one past the last for "und"."""
    rest = 1 - tf.reduce_sum(known, axis=-1, keepdims=True)
    return tf.argmax(tf.concat([known, rest], axis=-1), axis=-1)


@graphs.traced
def _answers(x: tf.Tensor, *inputs: Any) -> tf.Tensor:
    return _choose(_probabilities(x, *inputs))


@graphs.traced
def _judge(
    x: tf.Tensor, own: tf.Tensor, reader: evidence.Reader, parameters: tf.Tensor, columns: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each text's mean cross-entropy over its pieces, each calibrated alone, and its answer."""
    pieces, count = reader.pieces(x), tf.size(x)
    alone = tf.nn.log_softmax(parameters[0] * pieces.logs())
    means = tf.sparse.segment_mean(alone, pieces.places, pieces.owners, count)
    loss = -tf.reduce_sum(means * tf.one_hot(own, tf.shape(means)[1]), axis=1)
    return loss, _choose(confidence.probabilities(*pieces.by_text(count), parameters, columns))
