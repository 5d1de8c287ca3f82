"""The folds of one fit's rows, in a form that suits its sums, and what they say of the penalty."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas, workers
from tfsom.core.folds import Cells
from tfsom.elm import apart, sums
from tfsom.elm.apart import FOLDS, Fold, Folds
from tfsom.elm.hidden import Hidden
from tfsom.elm.parameters import Statistics
from tfsom.elm.solve import Solution

# Of many rows, a first look holds out only one of so many parts of a fold.
PARTS = 4


class Folding:
    """`batches` are the fit's rows, as (x, T, weight). `found` also covers the `earlier` ones."""

    def __init__(
        self,
        cells: Cells,
        batches: Callable[[], Iterable[Batch]],
        hidden: Hidden,
        towers: replicas.Towers,
        found: sums.Sums,
        earlier: Statistics | None,
        partial: bool,
    ) -> None:
        self.cells, self.batches, self.hidden, self.towers = cells, batches, hidden, towers
        self.sums, self.folds = found, Folds(cells.anchors)
        before = earlier.sums if earlier else None
        kept = earlier.folds if earlier and earlier.folds else self.folds
        # Rows of a file that has no folds are never held out.
        numbers = (
            np.full(before.rows if before and before.has_rows else 0, -1)
            if kept.numbers is None
            else kept.numbers
        )
        if found.has_rows:
            own = [cells.numbers(block.x)[block.weight > 0] % FOLDS for block in batches()]
            self.folds = Folds(
                cells.anchors, np.concatenate([numbers, *self._of_all(np.concatenate(own))])
            )
        elif partial:
            products = self._products(range(FOLDS), FOLDS)
            if before and before.has_rows:
                products += apart.products_of(before.matrix, numbers, range(FOLDS))
            elif kept.products is not None:
                products += kept.products
            self.folds = Folds(cells.anchors, None, products)

    def raised(self, solution: Solution) -> tuple[float, np.ndarray] | None:
        """As `apart.raised`."""
        found, numbers, products = self.sums, self.folds.numbers, self.folds.products
        count = min(math.ceil(FOLDS * apart.FIRST_ROWS / found.rows), FOLDS)
        if numbers is not None:
            errors = functools.cache(apart.of_rows(found, numbers))
            first = list(map(errors, range(count)))
            return apart.raised(found, solution, first, lambda: list(map(errors, range(FOLDS))))
        whole = found.product

        def judges(products: np.ndarray) -> list[Fold]:
            return [apart.by_product(whole, own, found.units) for own in products]

        if products is not None:
            return apart.raised(found, solution, judges(products[:count]), lambda: judges(products))
        first = judges(
            self._products(range(count), FOLDS * (PARTS if found.rows > apart.MANY_ROWS else 1))
        )
        return apart.raised(
            found, solution, first, lambda: judges(self._products(range(FOLDS), FOLDS))
        )

    def _products(self, wanted: Sequence[int], folds: int) -> np.ndarray:
        """MᵀM of this fit's rows in each of the `wanted` among so many folds. It takes a pass."""
        side = self.sums.matrix.shape[1]
        total = np.zeros((len(wanted), side, side))
        for batch in self.batches():
            numbers = self.cells.numbers(batch.x) % folds
            chosen = np.flatnonzero(np.isin(numbers, wanted) & (batch.weight > 0))
            for start in range(0, len(chosen), size := sums.BLOCK_VALUES // side + side):
                own = chosen[start : start + size]
                total += apart.products_of(
                    sums.rows_of(batch.take(own), self.hidden), numbers[own], wanted
                )
        return functools.reduce(np.add, self._of_all(total))

    def _of_all(self, own: np.ndarray) -> list[np.ndarray]:
        if not self.towers.sharded:
            return [own]
        return [message[0] for message in workers.exchange(self.towers.strategy, [own])]
