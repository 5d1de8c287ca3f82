"""Random samples of rows: a bounded one from a stream, and fresh ones for each epoch."""

import numpy as np

from tfsom.core.rows import ArrayRows, Batch, Rows, concatenate

# What a fit keeps of a stream or a memmap: 256 MB of float32, and no more rows than help.
HELD_VALUES = 2**26
HELD_ROWS = 2**21


def hold(rows: Rows, at_least: int, rng: np.random.Generator) -> tuple[ArrayRows, bool]:
    """Rows in memory, and whether they are all of `rows`. A stream is read once.

    Past the limit this is priority sampling (Duffield, Lund and Thorup, 2007): keep the rows of
    highest weight / uniform, and raise each weight to the cut-off, so that sums stay unbiased.
    """
    limit = max(min(HELD_VALUES // rows.features.width, HELD_ROWS), at_least)
    if isinstance(rows, ArrayRows) and (len(rows) <= limit or not _on_disk(rows.data.x)):
        return rows, True
    kept: list[tuple[Batch, np.ndarray]] = []
    cutoff, count = 0.0, 0
    for piece in rows.pieces():
        priority = (1 if piece.weight is None else piece.weight) / (1 - rng.random(len(piece.x)))
        kept.append(_above(piece, priority, cutoff))
        count += len(kept[-1][1])
        if count > limit:
            # Making room for a quarter more keeps the total work linear.
            count = limit * 4 // 5
            cutoff = np.partition(np.concatenate([p for _, p in kept]), -count - 1)[-count - 1]
            for index, (batch, priority) in enumerate(kept):
                kept[index] = _above(batch, priority, cutoff)
            kept = [entry for entry in kept if len(entry[1])]
    data = concatenate([batch for batch, _ in kept])
    if data.weight is not None:
        data = data._replace(weight=np.maximum(data.weight, cutoff))
    return ArrayRows(data, rows.features, rows.batch_size), not cutoff


def _on_disk(x: np.ndarray | None) -> bool:
    # A plain view of a memmap is on disk too.
    return isinstance(x, np.memmap) or (isinstance(x, np.ndarray) and _on_disk(x.base))


def _above(batch: Batch, priority: np.ndarray, cutoff: float) -> tuple[Batch, np.ndarray]:
    chosen = np.flatnonzero(priority > cutoff)
    return (
        (batch, priority)
        if len(chosen) == len(priority)
        else (batch.take(chosen), priority[chosen])
    )


class Deck:
    """Rows shuffled like cards, as many cards of each as its sample weight is worth.

    Consecutive deals share no card until the deck has gone round.
    """

    def __init__(self, rows: ArrayRows, rng: np.random.Generator) -> None:
        weight = rows.data.weight
        if weight is not None and not weight.all():
            rows = rows.replace(rows.data.take(np.flatnonzero(weight)))
            weight = rows.data.weight
        self.rows = rows
        self._cards = np.arange(len(rows))
        if weight is not None:
            edges = np.cumsum(weight / weight.max())
            marks = (self._cards + rng.random()) * (edges[-1] / len(rows))
            self._cards = np.minimum(np.searchsorted(edges, marks), len(rows) - 1)
        rng.shuffle(self._cards)

    def __len__(self) -> int:
        return len(self._cards)

    def deal(self, count: int, start: int = 0) -> ArrayRows:
        """The `count` cards from `start` on, unweighted; or all rows, if that is no more."""
        if count >= len(self):
            return self.rows
        chosen = self._cards.take(np.arange(count) + start % len(self), mode="wrap")
        return self.rows.replace(self.rows.data._replace(weight=None).take(np.sort(chosen)))
