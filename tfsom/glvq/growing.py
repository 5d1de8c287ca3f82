"""Room in a trained model for classes that `partial_fit` meets late."""

from typing import Any

import numpy as np

from tfsom.core import labels
from tfsom.glvq.parameters import Continuation, Parameters
from tfsom.glvq.rehearsal import Summary


def with_classes(
    model: Parameters, classes: np.ndarray, prototype_classes: np.ndarray
) -> Parameters:
    """The same model, whose new classes have prototypes without a position. Momentum is lost."""
    if len(classes) == len(model.classes):
        return model
    positions, before = labels.encode(model.classes, classes), model.continuation
    old = np.isin(prototype_classes, positions)

    def spread(values: Any, rest: Any = 0) -> np.ndarray:
        wider = np.zeros((len(old), *np.shape(values)[1:])) + rest
        wider[old] = values
        return wider

    prototypes, *omega = map(np.asarray, model.weights)
    omega = [spread(own, own.mean(axis=0)) if own.ndim == 3 else own for own in omega]
    placed = np.zeros(len(classes), np.int32)
    placed[positions] = model.placed
    summary = Summary(*map(spread, before.summary)) if before.summary else None
    return model._replace(
        weights=(spread(prototypes), *omega),
        placed=placed,
        calibration=model.calibration.for_classes(positions, len(classes)),
        continuation=Continuation(
            (), before.outcomes.for_classes(positions, len(classes)), summary
        ),
        classes=classes,
        prototype_classes=prototype_classes,
    )
