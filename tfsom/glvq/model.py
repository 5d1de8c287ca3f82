"""GLVQ as a Keras model."""

from typing import Any, NamedTuple

import keras
import numpy as np

from tfsom.core import checks, saving
from tfsom.core.classifier import Classifier
from tfsom.core.scaling import Standardizer
from tfsom.core.training.trainer import Request, Trainer
from tfsom.glvq import cost, layers, metrics
from tfsom.glvq.options import Options
from tfsom.glvq.parameters import OptimizerSlots, Parameters
from tfsom.glvq.trainer import GLVQTrainer


class Decision(NamedTuple):
    """What decided each row; arrays of shape (rows,). Prototypes are indices into `prototypes`."""

    winner: np.ndarray  # the nearest prototype
    rival: np.ndarray  # the nearest of any other class
    margin: np.ndarray  # (d_rival − d_winner) / (d_rival + d_winner): 0 on a border, at most 1


@keras.saving.register_keras_serializable(saving.PACKAGE)
class GLVQ(Classifier):
    """Generalized learning vector quantization: classifies by the nearest labelled prototype.

    With d⁺ the squared distance to the nearest prototype of a row's class and d⁻ to the nearest
    of any other, it minimizes the mean of sigmoid(slope · (d⁺ − d⁻) / (d⁺ + d⁻)).

    Args:
        prototypes_per_class: "auto", a number, or a list with one for each class in sorted order.
        relevance: a learned metric: "diagonal" (GRLVQ), "matrix" (GMLVQ) or "local" (LGMLVQ); or
            None. "auto" is "diagonal" if the number of prototypes is "auto" too, and else None.
        rank: limits the rank of a "matrix" or "local" metric.
        slope: higher attends more to the rows near a border.
        standardize: "auto" scales features robustly, True to variance 1, and False not at all.
        initialize_by: "class-mean" (k-means centres if there are several), "random-input",
            "random", or a pair (prototypes, labels), which also sets their number.
        class_weight: "balanced", or a dict from label to weight.
        solver: "lbfgs", "minibatch", or "auto": L-BFGS up to 4 million values.
        optimizer: a Keras optimizer or its name. It chooses mini-batches; the default is Adam.
        learning_rate: a constant rate for the optimizer. It chooses mini-batches too.
        validation_set_percentage: the part of each class to hold out, as 20 or as 0.2.
        stop_by: stop after so many epochs without a gain of `min_delta` in the validation loss,
            or else the training loss. None runs all epochs. A fit ends on its best epoch.
        min_delta: see `stop_by`.
        seed: fixes the result.
    """

    default_epochs = 20
    options_type = Options

    def __init__(
        self,
        prototypes_per_class: Any = "auto",
        *,
        relevance: str | None = "auto",
        rank: int | None = None,
        slope: float = 13.0,
        standardize: bool | str = "auto",
        initialize_by: Any = "class-mean",
        class_weight: Any = None,
        solver: str = "auto",
        optimizer: Any = None,
        learning_rate: float | None = None,
        validation_set_percentage: float | None = None,
        stop_by: int | None = 5,
        min_delta: float = 0.001,
        seed: int | None = None,
        name: str | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(locals())

    @property
    def prototypes(self) -> np.ndarray:
        """(prototypes, features) in the data's units, by class; NaN for a class not yet met."""
        own = self.snapshot()
        values = own.limits.expanded(
            (own.weights[0] * own.scaling.scale + own.scaling.mean).numpy()
        )
        return np.where(own.placed.numpy()[own.prototype_classes, None], values, np.nan)

    @property
    def prototypes_per_class(self) -> list[int]:
        """How many each of the `classes` has: as given, or as chosen."""
        return np.bincount(self.snapshot().prototype_classes).tolist()

    @property
    def prototype_labels(self) -> np.ndarray:
        """The label of each prototype."""
        return self.classes[self.layer.prototype_classes]

    @property
    def relevances(self) -> np.ndarray:
        """Λ = ΩᵀΩ over the scaled features, with trace 1.

        Its diagonal, (features,), for "diagonal"; (features, features) for "matrix"; and
        (prototypes, features, features) for "local".
        """
        omega = _omega(self.snapshot())
        if omega.ndim == 1:
            return omega**2
        size = 8.0 * omega.size / omega.shape[-2] * omega.shape[-1]
        checks.room_for(f"Relevances of {omega.shape[-1]:,} features", size, "Use `project`.")
        return omega.swapaxes(-1, -2) @ omega

    def project(self, x: Any, dimensions: int = 2) -> np.ndarray:
        """Rows along the metric's leading eigenvectors, (rows, dimensions).

        With all dimensions, Euclidean distances there are the model's, on its scaled features. For
        "local" metrics it is the projection of their mean.
        """
        own = self.snapshot()
        omega = _omega(own)
        stacked = np.diag(omega) if omega.ndim == 1 else omega.reshape(-1, omega.shape[-1])
        _, lengths, axes = np.linalg.svd(stacked / np.linalg.norm(stacked), full_matrices=False)
        if checks.integer("dimensions", dimensions) > len(axes):
            raise ValueError(f"The metric has rank {len(axes)}, less than {dimensions} dimensions.")
        axes = (lengths[:, None] * axes)[:dimensions]
        return self._by_rows(lambda rows: own.scaling(own.limits.compressed(rows)) @ axes.T, x)

    def partial_fit(self, x: Any, y: Any = None, *, classes: Any = None, **keywords: Any) -> Any:
        """Go on training by mini-batches, for one epoch by default. Takes the arguments of `fit`.

        The first call fixes the scaling, and may name `classes` that are still to come. A class
        gets its prototypes when its first rows arrive.
        """
        return self._partial_fit(x, y, classes, keywords)

    def predict(
        self,
        x: Any,
        *,
        min_margin: float | None = None,
        batch_size: int | None = None,
        verbose: Any = None,
    ) -> np.ndarray:
        """The label of each row. With `min_margin`, a masked array that rejects closer calls."""
        if min_margin is None:
            return super().predict(x, batch_size=batch_size)
        min_margin = checks.number("min_margin", min_margin, "[0, 1]")
        winner, _, margin = self.explain(x)
        return np.ma.masked_array(self.prototype_labels[winner], ~(margin >= min_margin))

    def explain(self, x: Any) -> Decision:
        """For each row, the two prototypes that decided it, and by what margin."""
        own = self.snapshot()

        def decide(rows: np.ndarray) -> np.ndarray:
            squared, nearest = (part.numpy() for part in own.by_class(rows))
            squared = squared * np.exp(-own.calibration.offsets / own.calibration.sharpness)
            best = np.argsort(squared, axis=1, kind="stable")[:, :2]
            near, far = np.take_along_axis(squared, best, axis=1).T
            margin = -cost.relative_difference(near, np.minimum(far, 1e300))
            margin = np.where(own.limits.lacks_values(rows), np.nan, margin)
            return np.c_[np.take_along_axis(nearest, best, axis=1), margin]

        winner, rival, margin = self._by_rows(decide, x, width=2 * len(own.classes)).T
        return Decision(winner.astype(int), rival.astype(int), margin)

    def get_build_config(self) -> dict[str, Any] | None:
        config, layout = super().get_build_config(), self._shape.layout
        return (
            config | {"counts": list(layout["counts"])} if config and "counts" in layout else config
        )

    def _add_weights(self, width: int, **layout: Any) -> None:
        classes = self._add_classes(layout)
        self.placed = self.add_weight(
            shape=(len(classes),), initializer="ones", dtype="int32", trainable=False, name="placed"
        )
        self.scaling = Standardizer(width)
        self.layer = layers.Prototypes(
            len(classes),
            layout.get("counts") or np.bincount(self.options.prototype_classes(classes)).tolist(),
            relevance=self.options.relevance,
            rank=self.options.rank,
            dtype="float64",
            name="layer",
        )
        self.layer.build((None, width))
        self.slots = OptimizerSlots("slots")
        self._add_limits(width)

    def _holders(self) -> Parameters:
        weights = self.layer.prototypes, self.layer.omega
        scaling = self.scaling.holders(), self.limits.holders()
        own = self.placed, self._calibration(), *scaling, self.slots, self._classes
        return Parameters(
            weights[: 1 + (weights[1] is not None)],
            *own,
            self.layer.prototype_classes,
            self.options.slope,
        )

    def _trainer(self, request: Request) -> Trainer:
        return GLVQTrainer(self.options, request)


def _omega(parameters: Parameters) -> np.ndarray:
    if len(parameters.weights) < 2:
        raise ValueError("This model has no learned metric. Make one with `relevance`.")
    return np.asarray(metrics.normalized(parameters.weights[1]))
