"""More languages for a trained model, without its corpus.

The new model is the old one, frozen, with a few more table columns and hidden units that feed only
the new outputs. They learn to tell the new languages' words from a sample of the old ones'.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data.rows import Batch
from tfsom.core.training.trainer import Request
from tfsom.langid.options import Options
from tfsom.langid.parameters import Parameters
from tfsom.langid.pretrained import archive
from tfsom.langid.scoring import Reader
from tfsom.langid.training import vocabulary
from tfsom.langid.training.trainer import State, TextTrainer
from tfsom.langid.trigrams import Trigrams

MORE_DIMENSIONS = 4
MORE_UNITS = 32
EPOCHS = 3
# Of the draws, the new languages get this share; their weights make up for it.
NEW_SHARE = 0.2


def larger(options: Options) -> dict[str, Any]:
    """The new model's options."""
    dimensions = options.features.dimensions + MORE_DIMENSIONS
    features = vars(options.features) | {"dimensions": dimensions}
    changes = {"features": features, "hidden_units": options.hidden_units + MORE_UNITS}
    return vars(options) | changes | {"languages": None}


class GrowingTrainer(TextTrainer):
    def __init__(self, old: Parameters, options: Options, request: Request) -> None:
        self.old = old
        super().__init__(options, request)

    def _gather(self) -> dict[str, vocabulary.Language]:
        # The calibration stays, and nothing is held out for it.
        languages = vocabulary.gather(self.rows.batches(), self.settings.ngrams > 0, False)
        if set(languages) <= set(self.old.classes):
            raise DataError(f"The model already knows {list(languages)}.")
        for code, counts in archive.read_words().items():
            if code in self.old.classes:
                languages.setdefault(code, vocabulary.Language()).counts.update(counts)
        if missing := sorted(set(self.old.classes.tolist()) - set(languages)):
            raise DataError(f"Add some texts in {missing}, for the new languages to differ from.")
        return dict(sorted(languages.items()))

    def _shares(self) -> np.ndarray:
        self.is_new = ~np.isin(self.classes, self.old.classes)
        share = max(NEW_SHARE, self.is_new.mean())
        return np.where(self.is_new, share / self.is_new.sum(), (1 - share) / len(self.old.classes))

    def _trigrams(self) -> Trigrams:
        """The old counts, which must not take a new language for garbage."""
        old, new = self.old.reader.trigrams, map(self.languages.get, self.classes[self.is_new])
        samples = (Batch(own.pieces(), None, own.flattened()) for own in filter(None, new))
        limits = old.admitting(samples, least_letters=1).limits
        return old._replace(limits=limits * np.sign(old.limits))

    def _first_weights(self) -> tuple[Reader, np.ndarray]:
        reader, old = super()._first_weights()[0], self.old.reader
        first, first_bias, second, second_bias = reader.network
        units, kept, table = len(old.network[1]), np.arange(len(first)), None
        if old.table is not None:
            table = tf.pad(old.table, [(0, 0), (0, MORE_DIMENSIONS)])
            kept = np.delete(kept, old.settings.dimensions + np.arange(MORE_DIMENSIONS))
        first[:, :units], second[:, ~self.is_new] = 0, 0
        first[kept, :units], first_bias[:units] = old.network[:2]
        second[:units, ~self.is_new], second_bias[~self.is_new] = old.network[2:]
        new_features = ~np.isin(np.arange(len(first)), kept)
        new_units = np.arange(len(second)) >= units
        self.masks = new_features, new_units, new_units, self.is_new, self.is_new
        scripts = np.maximum(reader.scripts, old.scripts)
        return reader._replace(table=table, scripts=scripts), self.old.calibration

    def _calibrated(self, state: State) -> State:
        return state
