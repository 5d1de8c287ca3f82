"""What the models of numeric rows share: how they read, scale and report their features."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.data.features import CATEGORY, LEFT_OUT, TIME
from tfsom.core.data.rows import Rows
from tfsom.core.data.sparse import SparseRows
from tfsom.core.export import portable
from tfsom.core.limits import FeatureLimits, Limits
from tfsom.core.model import Model
from tfsom.core.scaling import Standardizer

MOST_LISTED = 60


class Standardization(NamedTuple):
    """Each is (features,), in the units of the data. A feature has no say unless low < high."""

    center: np.ndarray
    scale: np.ndarray
    low: np.ndarray  # beyond the limits, distances count by their logarithm
    high: np.ndarray


class NumericModel(Model):
    """Its `_add_weights` makes a `scaling`, and ends with `_add_limits`."""

    scaling: Standardizer
    #: Whether it takes sparse rows and value weights.
    weighs_values: ClassVar[bool] = False

    @property
    def standardization(self) -> Standardization | None:
        """How the fit chose to scale and limit the features; None if it left them as they are."""
        own = self._standardization()
        plain = not own.center.any() and (own.scale == 1).all() and np.isinf(own.high).all()
        return None if plain else own

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that have no say, each with the reason."""
        (_, _, low, high), features = self._standardization(), self.features
        found = features.left_out
        if not (low < high).all():
            for column, span in zip(features.columns, features.spans, strict=True):
                if column.kind != LEFT_OUT and not (low < high)[span].any():
                    constant = (low == high)[span].all()
                    found[column.name] = "it is constant" if constant else "it has no values"
        return found

    def encode(self, x: Any) -> np.ndarray:
        """The numbers that the model reads for `x`, (rows, features), before any scaling."""
        self.snapshot()
        return self._by_rows(
            lambda rows, *_: rows.toarray() if hasattr(rows, "toarray") else rows, x
        )

    def _portable(self) -> portable.Portable:
        return self.snapshot().as_portable()

    def _needs_float64(self) -> bool:
        limits = Limits(*self.limits.get_weights())
        return portable.needs_float64(self._portable(), limits, self._expected(self.features))

    def _standardization(self) -> Standardization:
        with self._parameter_lock:
            _ = self.features
            holders = *self.scaling.holders(), *self.limits.holders()[:2]
            return Standardization(*(own.numpy() for own in holders))

    def _add_limits(self, width: int) -> None:
        self.limits = FeatureLimits(width)
        # Levels and dates are looked up as strings, which XLA does not have.
        if self._shape.features and self._shape.features.encoding:
            self.supports_jit = False

    def _rows(self, *parts: Any, **keywords: Any) -> Rows:
        rows = super()._rows(*parts, **keywords)
        if isinstance(rows, SparseRows) and not self.weighs_values:
            raise DataError("Only a map takes sparse rows. Pass `x.toarray()`, or fewer features.")
        if rows.has_value_weights and not self.weighs_values:
            raise DataError(
                "Only a map takes a `value_weight`. Use `sample_weight` for whole rows."
            )
        return rows

    def _remarks(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(repr(name))
        return [
            f"Left out, since {reason}: {', '.join(names[:8])}"
            + (f" and {len(names) - 8:,} more" if names[8:] else "")
            for reason, names in by_reason.items()
        ]

    def _tables(self) -> list[list[tuple[str, ...]]]:
        if not self._fitted:
            return super()._tables()
        features, own, left_out = self.features, self._standardization(), self.left_out
        lines: list[tuple[str, ...]] = [("Column", "Read as", "Center", "Scale", "Low", "High")]
        for column, span in list(zip(features.columns, features.spans, strict=True))[:MOST_LISTED]:
            if column.name in left_out:
                lines.append((column.name, f"left out: {left_out[column.name]}"))
            elif column.kind == CATEGORY:
                pooled = f" and {len(column.rare):,} rare ones" if column.rare else ""
                lines.append((column.name, f"{len(column.levels)} levels{pooled}"))
            elif column.kind == TIME:
                center, days = (
                    np.datetime64(int(own.center[span.start]), "s"),
                    own.scale[span.start] / 86400,
                )
                lines.append((column.name, TIME, str(center), f"{days:.5g} days"))
            else:
                lines.append((column.name, column.kind, *(f"{v[span.start]:.5g}" for v in own)))
        if (more := len(features.columns) - MOST_LISTED) > 0:
            lines.append((f"{more:,} more",))
        return [*super()._tables(), lines]
