"""What a model knows of its input: the user's columns, and the features that they become."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

NUMBER, TIME, DURATION, CATEGORY, LEFT_OUT = "number", "time", "duration", "category", "left out"
POOLED = "(other)"


def is_numbered(names: Sequence[str]) -> bool:
    """Whether the names are only positions, as in a DataFrame that was given none."""
    return all(name == str(number) for number, name in enumerate(names))


@dataclasses.dataclass(frozen=True)
class Column:
    """A category has a feature of 0 or 1 for each level, and a time one of seconds since 1970."""

    name: str
    kind: str = NUMBER
    levels: tuple[Any, ...] = ()
    #: The hashes of the levels that share one more feature. Their text may be personal.
    rare: tuple[int, ...] = dataclasses.field(default=(), repr=False)
    reason: str = ""  # why it is left out

    @property
    def features(self) -> list[str]:
        """The names of its features."""
        if self.kind == CATEGORY:
            return [f"{self.name}={level}" for level in self.levels + (POOLED,) * bool(self.rare)]
        return [] if self.kind == LEFT_OUT else [self.name]


@dataclasses.dataclass(frozen=True)
class Features:
    """How many numbers a row has inside a model, and their names if the data had any."""

    width: int
    names: tuple[str, ...] | None = None
    #: The table's columns, unless each is one number.
    encoding: tuple[Column, ...] = dataclasses.field(default=(), repr=False)
    #: The shape of a row that is flattened, such as an image.
    shape: tuple[int, ...] = dataclasses.field(default=(), repr=False)

    @classmethod
    def of(cls, columns: list[Column]) -> "Features":
        names = tuple(name for column in columns for name in column.features)
        plain = all(column.kind == NUMBER for column in columns)
        return cls(len(names), names, () if plain else tuple(columns))

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        """The user's columns. Those of an array are named by their numbers."""
        return self.encoding or tuple(map(Column, self.names or map(str, range(self.width))))

    @functools.cached_property
    def spans(self) -> list[slice]:
        """The features of each of the `columns`."""
        edges = itertools.accumulate((len(column.features) for column in self.columns), initial=0)
        return [slice(*pair) for pair in itertools.pairwise(edges)]

    @property
    def categories(self) -> list[slice]:
        """The features of each column that is a category."""
        pairs = zip(self.encoding, self.spans, strict=True) if self.encoding else []
        return [span for column, span in pairs if column.kind == CATEGORY]

    @functools.cached_property
    def prefix(self) -> str:
        """What goes before a name in a text, so that a mere number reads as one."""
        return "feature " if is_numbered(self.names or ()) else ""

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that have no feature, each with the reason."""
        return {own.name: own.reason for own in self.encoding if own.kind == LEFT_OUT}

    def for_each_feature(self, by_column: Any) -> np.ndarray:
        """One value for each column, repeated for each of its features."""
        return np.repeat(by_column, [span.stop - span.start for span in self.spans])

    def as_numbers(self) -> "Features":
        """The features of a table that has a number in each of these columns."""
        return Features.of([Column(own.name) for own in self.encoding]) if self.encoding else self

    def label(self, feature: int) -> str:
        """The feature as an error message calls it."""
        return f"column {self.names[feature]!r}" if self.names else f"column {feature}"

    def to_config(self) -> dict[str, Any]:
        return {
            "width": self.width,
            "names": list(self.names) if self.names else None,
            "encoding": [_with(list, vars(column)) for column in self.encoding],
            "shape": list(self.shape),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> tuple["Features", dict[str, Any]]:
        """The features, and the rest of the config."""
        rest = dict(config)
        own = {name: rest.pop(name) for name in cls.__dataclass_fields__ if name in rest}
        own["encoding"] = [Column(**_with(tuple, column)) for column in own.get("encoding", [])]
        return cls(**_with(tuple, own)), rest


@dataclasses.dataclass(frozen=True)
class Expected:
    """How to read a user's data."""

    #: What the model's first fit has fixed.
    features: Features | None = None
    #: For a fit, data must have no other columns, and may bring names that the features lack.
    fitting: bool = False
    #: Whether the data says which columns are categories and with which levels.
    afresh: bool = False
    #: Columns of weight 0, by name or position. Whatever is wrong with them is a missing value.
    ignored: frozenset[str | int] = frozenset()
    #: Whether `y` may have missing values.
    gappy_targets: bool = False
    #: The strategy whose workers must all find the same levels.
    strategy: Any = None

    @property
    def learns(self) -> bool:
        return self.afresh or self.features is None

    def ignores(self, position: int, name: str) -> bool:
        return position in self.ignored or name in self.ignored


def _with(sequence: type, fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has lists, and a frozen dataclass needs tuples."""
    return {k: sequence(v) if isinstance(v, list | tuple) else v for k, v in fields.items()}
