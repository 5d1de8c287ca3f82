"""More languages for a trained model, without its corpus.

The new model is the old one, frozen, with a few more table columns and hidden units that feed only
the new outputs. They learn to tell the new languages' words from a sample of the old ones'.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfsom.core import training
from tfsom.core.checks import DataError
from tfsom.langid import shipped, vocabulary
from tfsom.langid.trainer import TextTrainer

if TYPE_CHECKING:
    from tfsom.langid.model import LanguageIdentifier

MORE_DIMENSIONS = 4
MORE_UNITS = 32
EPOCHS = 3
# Of the draws, the new languages get this share; their weights make up for it.
NEW_SHARE = 0.2


def grown(
    old: "LanguageIdentifier", x: Any, y: Any, keywords: dict[str, Any]
) -> "LanguageIdentifier":
    """See `LanguageIdentifier.with_languages`."""
    options = old.options
    dimensions = options.features.dimensions + MORE_DIMENSIONS
    features = vars(options.features) | {"dimensions": dimensions}
    changes = {"features": features, "hidden_units": options.hidden_units + MORE_UNITS}
    with old.distribute_strategy.scope():
        new = type(old)(**vars(options) | changes | {"languages": None}, seed=old.seed)
    arguments = training.FitArguments.of(keywords, epochs=EPOCHS)
    new._fit(x, y, arguments, lambda request: _GrowingTrainer(old, new, request))
    if options.languages:
        added = np.setdiff1d(new._classes, old._classes).tolist()
        new.options.languages = [*options.languages, *added]
    return new


class _GrowingTrainer(TextTrainer):
    def __init__(
        self, old: "LanguageIdentifier", new: "LanguageIdentifier", request: training.Request
    ) -> None:
        self.old = old
        super().__init__(new, request)

    def _gather(self) -> dict[str, vocabulary.Language]:
        # The calibration stays, and nothing is held out for it.
        languages = vocabulary.gather(self.rows.batches(), self.settings.ngrams > 0, False)
        if set(languages) <= set(self.old._classes):
            raise DataError(f"The model already knows {list(languages)}.")
        for code, counts in shipped.read_words().items():
            if code in self.old._classes:
                languages.setdefault(code, vocabulary.Language()).counts.update(counts)
        if missing := sorted(set(self.old._classes.tolist()) - set(languages)):
            raise DataError(f"Add some texts in {missing}, for the new languages to differ from.")
        return dict(sorted(languages.items()))

    def _shares(self) -> np.ndarray:
        self.is_new = ~np.isin(self.classes, self.old._classes)
        share = max(NEW_SHARE, self.is_new.mean())
        return np.where(
            self.is_new, share / self.is_new.sum(), (1 - share) / len(self.old._classes)
        )

    def _set_first_weights(self) -> None:
        super()._set_first_weights()
        model, old = self.model, self.old
        first, first_bias, second, second_bias = model.network.get_weights()
        units, kept = old.options.hidden_units, np.arange(len(first))
        if old.layer.table is not None:
            dimensions = old.options.features.dimensions
            model.layer.table.assign(np.pad(old.layer.table, [(0, 0), (0, MORE_DIMENSIONS)]))
            kept = np.delete(kept, dimensions + np.arange(MORE_DIMENSIONS))
        first[:, :units], second[:, ~self.is_new] = 0, 0
        earlier = old.network.get_weights()
        first[kept, :units], first_bias[:units] = earlier[:2]
        second[:units, ~self.is_new], second_bias[~self.is_new] = earlier[2:]
        model.network.set_weights([first, first_bias, second, second_bias])
        model.scripts.assign(np.maximum(model.scripts.numpy(), old.scripts.numpy()))
        model.calibration.assign(old.calibration)
        new_features = ~np.isin(np.arange(len(first)), kept)
        new_units = np.arange(len(second)) >= units
        self.masks = [new_features, new_units, new_units, self.is_new, self.is_new]

    def _calibrate(self) -> None:
        pass

    def _allowed(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        return [tf.where(mask, part, 0) for mask, part in zip(self.masks, gradients, strict=True)]
