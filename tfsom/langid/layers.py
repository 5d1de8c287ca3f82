"""The layer from strings to features."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsom.core import checks, graphs, saving
from tfsom.langid.text import prose, words
from tfsom.langid.text.ngrams import Grams, grams

WordTest = Callable[[tf.Tensor], tf.Tensor]
MOST_TABLE_VALUES = 2**28


@dataclasses.dataclass(frozen=True)
class Settings:
    """The options of `LanguageFeatures`, and its maths. Equal settings share their graphs."""

    ngrams: int
    buckets: int
    dimensions: int
    callbacks: tuple[WordTest, ...]

    @property
    def width(self) -> int:
        return (self.dimensions if self.ngrams else 0) + len(self.callbacks)

    def grams(self, found: words.Words, compiles: bool = False) -> Grams:
        return grams(found, self.ngrams, self.buckets, compiles)

    def of_words(
        self, found: words.Words, table: tf.Tensor | None, compiles: bool = False
    ) -> tf.Tensor:
        """(words, width). If it `compiles`, XLA speeds up large inputs."""
        embedded = [] if table is None else [self.grams(found, compiles).embed(table, compiles)]
        return tf.concat([*embedded, *self.tests(found)], axis=1)

    def tests(self, found: words.Words) -> list[tf.Tensor]:
        """Each callback's values, (words, 1)."""
        strings = found.strings() if self.callbacks else None
        values = (tf.cast(callback(strings), tf.float32) for callback in self.callbacks)
        return [tf.reshape(column, [tf.size(strings), 1]) for column in values]

    def config(self) -> dict[str, Any]:
        """With registered names for the callbacks, so that a file holds no code."""
        names = [keras.saving.get_registered_name(callback) for callback in self.callbacks]
        for name, callback in zip(names, self.callbacks, strict=True):
            if keras.saving.get_registered_object(name) is None:
                raise ValueError(
                    f"The callback {callback!r} cannot be saved. Decorate it with "
                    "`@keras.saving.register_keras_serializable()`."
                )
        return vars(self) | {"callbacks": names}


@keras.saving.register_keras_serializable(saving.PACKAGE)
class LanguageFeatures(keras.layers.Layer):
    """Strings (texts,) → (texts, features): the mean of the features of each text's words.

    Text is case-folded and decomposed (NFKD). A word's features are the sum of the table rows that
    its n-grams, the word itself and its script hash to, over √(letters + 1), and then one value
    from each callback.

    Args:
        ngrams: the longest character n-gram; 0 leaves only the callbacks.
        buckets, dimensions: the shape of the table.
        callbacks: functions in TensorFlow ops from folded words, (words,) strings, to a boolean or
            a number for each. A boolean thus becomes the share of words that pass. To be saved,
            each needs `keras.saving.register_keras_serializable`.
    """

    def __init__(
        self,
        *,
        ngrams: int = 5,
        buckets: int = 2**16,
        dimensions: int = 16,
        callbacks: Sequence[WordTest | str] = (),
        **keywords: Any,
    ) -> None:
        # The table is summed in float32, whatever the dtype policy.
        super().__init__(**keywords | {"dtype": "float32"})
        self.supports_jit = False  # XLA has no strings.
        self.settings = Settings(
            checks.integer("ngrams", ngrams, minimum=0),
            checks.integer("buckets", buckets, minimum=2),
            checks.integer("dimensions", dimensions),
            tuple(map(_function, callbacks)),
        )
        if not self.settings.width:
            raise ValueError("With `ngrams=0`, the layer needs `callbacks`.")
        if buckets * dimensions > MOST_TABLE_VALUES:
            raise ValueError(
                f"`buckets` × `dimensions` may be at most {MOST_TABLE_VALUES:,}. "
                f"Received: {buckets:,} × {dimensions:,}"
            )

    def build(self, input_shape: Any) -> None:
        self.table: Any = None
        if self.settings.ngrams:
            # From zero, so that an n-gram which training never met is no evidence.
            shape = self.settings.buckets, self.settings.dimensions
            self.table = self.add_weight(shape=shape, initializer="zeros", name="table")

    def read_table(self) -> tf.Tensor | None:
        return None if self.table is None else graphs.read(self.table)

    def call(self, texts: tf.Tensor) -> tf.Tensor:
        flat = prose.sampled(tf.reshape(texts, [-1]))
        found, owners = words.split(flat)
        features = self.settings.of_words(found, self.read_table())
        return tf.math.unsorted_segment_mean(features, owners, tf.size(flat))

    def compute_output_spec(self, texts: Any) -> keras.KerasTensor:
        return keras.KerasTensor((texts.shape[0], self.settings.width), "float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self.settings.config()


def _function(callback: WordTest | str) -> WordTest:
    found = keras.saving.get_registered_object(callback) if isinstance(callback, str) else callback
    if not callable(found):
        raise ValueError(
            f"The callback {callback!r} is no function, and none is registered by that name. "
            "Import the module that defines it."
        )
    return found
