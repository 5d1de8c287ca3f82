"""One fit of an ELM: the least precision that gives the float64 answer."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import checks, devices, garbage_collection, graphs, scaling, standardize
from tfsom.core.checks import DataError
from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.rows import Batch, concatenate
from tfsom.core.distribute import replicas, workers
from tfsom.core.folds import Cells
from tfsom.core.limits import Limits
from tfsom.core.training.trainer import Logs, Request, Trainer
from tfsom.elm import apart, hidden, solve, steering, sums
from tfsom.elm.folding import Folding
from tfsom.elm.options import LARGEST_SYSTEM, Options
from tfsom.elm.parameters import Layers, Statistics

# A stream with more values than this is read again for each step of the fit.
HELD_VALUES = 2**23
# With fewer multiplications than this, float32 saves too little to risk a second pass.
FLOAT32_WORK = 2**32
LEAVE_ONE_OUT_VALUES = 2**24
# With units of the fit's own choice, so much more rounding is tolerated, and float32 mostly serves.
AUTO_LEEWAY = 100


@dataclasses.dataclass(frozen=True)
class _State:
    """It is no tuple, so a backup holds nothing of it, and a resumed fit solves again."""

    parameters: Any


class Targets(NamedTuple):
    """How a fit's `y` becomes the matrix T."""

    layout: dict[str, Any]
    scaling: scaling.Scaling  # of T's columns
    encode: Callable[[Batch], Batch]  # to (x, T, weight)


class ELMTrainer(Trainer):
    """Solves when it is made. Its state is the model's parameters."""

    def __init__(self, options: Options, request: Request) -> None:
        self.options, self.request = options, request
        self.started = time.perf_counter()
        if request.epochs != 1:
            raise ValueError(f"An ELM is solved in one epoch. Received: epochs={request.epochs}")
        if request.earlier:
            request.earlier.statistics.required_sums()
        features, chooses = (
            request.rows.features.width,
            options.chooses_units and not request.earlier,
        )
        units = (
            len(request.earlier.layers.bias)
            if request.earlier
            else steering.MOST_UNITS
            if chooses
            else options.hidden_units
        )
        sample_size = int(np.clip(2**30 // (units * (features + 32)), 2000, 50_000))
        # Enough to know that a stream that is not held whole has too many rows for the dual.
        most_dual = LARGEST_SYSTEM if self.options.solver == "dual" else min(units, LARGEST_SYSTEM)
        least = max(sample_size, most_dual, self._most_left_out(units))
        held, complete = sampling.hold(request.rows, least, request.rng.spawn(1)[0], HELD_VALUES)
        self.rows = held if complete else request.rows
        self.towers = replicas.Towers.reading(request.strategy, self.rows)
        self.held, self.sample = held, sampling.fixed_sample(held, sample_size)
        self.targets = self._targets()
        if chooses:
            outputs = len(self.targets.scaling.mean)
            units = steering.unit_count(request.rows.count, features, outputs, request.partial)
        self.units, self.layout = (
            units,
            self.targets.layout | ({"units": units} if options.chooses_units else {}),
        )
        self.before = self._earlier_statistics()
        self.earlier = self.before.sums if self.before else None
        self.leeway = AUTO_LEEWAY if options.chooses_units else 1
        self.folds: apart.Folds | None = None
        self.scaling, self.limits, self.weights = self._hidden_layer(held)
        self.sums, self.solution = self._solve()
        if not request.layout:
            garbage_collection.expect(self.sums.matrix.nbytes)

    def _targets(self) -> Targets:
        """Check the targets, and say how they become T."""
        raise NotImplementedError

    def _earlier_statistics(self) -> Statistics | None:
        return self.request.earlier.statistics if self.request.earlier else None

    def _most_left_out(self, units: int) -> int:
        """With so few rows for its units, only leaving each out finds a good C."""
        per_unit = 2 if self.options.chooses_units else 10
        few = max(
            min(per_unit * units + 1000, LEAVE_ONE_OUT_VALUES // units), min(units, LARGEST_SYSTEM)
        )
        return few if self.options.C == "auto" else 0

    def _completed(self, layers: Layers, penalty: Any, statistics: Statistics) -> Any:
        """The model's parameters."""
        raise NotImplementedError

    def preview(self) -> ArrayRows:
        return self.sample

    def start(self) -> Any:
        (kernel, bias), solution, targets = self.weights, self.solution, self.targets.scaling
        hidden = self.scaling, kernel, bias, self.options.activation
        layers = Layers(*hidden, solution.beta * targets.scale, targets, self.limits)
        statistics = Statistics(self.sums, solution.curve, self.request.partial, self.folds)
        layers = graphs.map_tuples(graphs.as_tensor, layers)
        return _State(self._completed(layers, np.float64(solution.penalty), statistics))

    def run(self, state: Any, first: int, last: int) -> tuple[Any, list[Logs]]:
        logs = state.parameters._replace(layers=state.parameters.layers.roughly()).measure(
            self.sample
        )
        return state, [logs | {"time": time.perf_counter() - self.started}]

    def parameters(self, state: Any) -> Any:
        return state.parameters

    def adopt(self, state: Any, parameters: Any) -> Any:
        return _State(parameters)

    def _hidden_layer(self, held: ArrayRows) -> tuple[scaling.Scaling, Limits, list[np.ndarray]]:
        options, rows, features = self.options, self.request.rows, held.features.width
        if self.request.earlier:
            earlier = self.request.earlier.layers
            return earlier.scaling, earlier.limits.as_arrays(), [earlier.kernel, earlier.bias]
        if options.kernel is None:
            kind = options.activation, options.random_type
            draw = steering.unsteered if options.chooses_units else hidden.draw
            weights = list(draw(features, self.units, *kind, self.request.rng))
        elif len(options.kernel) == features:
            weights = [options.kernel, options.bias]
        else:
            raise DataError(
                f"The data has {features} features, but `kernel` {len(options.kernel)}."
            )
        if options.standardize == standardize.AUTO and options.kernel is None:
            scale, limits = standardize.robust(rows, held, self.request.partial)
        elif options.standardize:
            moments, limits = standardize.plain(self.towers, self.rows, rows.extremes, True)
            scale = moments.scaling(rows.features)
            if options.kernel is None and moments.kurtosis is not None:
                weights[0] *= hidden.tail_factors(moments.kurtosis)[:, None]
        else:
            limits = standardize.plain(replicas.Towers(), self.sample, rows.extremes)[1]
            scale = scaling.Scaling.identity(features)
        # The first rows of a `partial_fit` may be unlike those to come.
        if options.chooses_units and not self.request.partial:
            weights = self._steered(scale, limits) or weights
        return scale, limits, weights

    def _steered(self, scale: scaling.Scaling, limits: Limits) -> list[np.ndarray] | None:
        sample = sampling.fixed_sample(self.held, steering.PILOT_ROWS)
        x, targets, weight, _ = self.targets.encode(concatenate(list(sample.batches())))
        if (
            len(x) < steering.LEAST_ROWS_PER_FEATURE * min(x.shape[1], steering.PILOT_ROWS // 5)
            or not weight.any()
        ):
            return None
        rows = Batch((limits.compressed(x) - scale.mean) / scale.scale, targets, weight)
        kind = self.options.activation, self.options.random_type
        weights = steering.steered(rows, self.units, *kind, self.request.rng)
        return [workers.from_chief(self.request.strategy, own) for own in weights]

    def _solve(self) -> tuple[sums.Sums, solve.Solution]:
        """Try each way of summing in turn, until rounding is known to have done no harm."""
        options, units = self.options, self.units
        count = len(self.rows) if isinstance(self.rows, ArrayRows) else math.inf
        count += self.earlier.rows if self.earlier else 0
        dual = options.solver == "dual" or (options.solver != "primal" and count < units)
        if (count if dual else units) > LARGEST_SYSTEM:
            raise DataError(
                f"The dual solution takes up to {LARGEST_SYSTEM:,} rows, and the primal as many "
                f"units. Received: {units:,} units, solver={options.solver!r} and more rows."
            )
        size = 8.0 * units * (2 * min(count, units) + self.rows.features.width)
        checks.room_for(f"Solving for {units:,} units", size, "Use fewer.")
        for found in self._attempts(count, dual):
            solution = solve.solve(found, options.C, dual, self.leeway)
            # After an earlier fit's product, no more precise way is left to try.
            last = self.earlier and np.isfinite(solution.penalty)
            if options.C == "auto" and (solution.trusted or last):
                solution = self._checked_apart(found, solution, dual)
            if solution.trusted:
                return found, solution
        raise DataError(
            "These rows need more precision than the sums of the earlier `fit` have. Fit all rows "
            "at once, or use `partial_fit` from the start."
        )

    def _checked_apart(
        self, found: sums.Sums, solution: solve.Solution, dual: bool
    ) -> solve.Solution:
        """The solution, or one with a larger penalty if near copies have fooled its choice."""
        x = self.limits.compressed(
            concatenate(list(sampling.fixed_sample(self.sample, 2000).batches())).x
        )
        known = self.before.folds.anchors if self.before and self.before.folds else None
        parts = self._batches, self._hidden(tf.float64), self.towers, found, self.before
        folding = Folding(Cells.of(self.scaling, x, known), *parts, self.request.partial)
        self.folds = folding.folds
        if not (raised := folding.raised(solution)):
            return solution
        penalty, curve = raised
        solution = solve.solve(found, 1 / penalty, dual, self.leeway)
        spare = np.sqrt(max(found.squared_errors(solution.beta), 0) / found.rows / curve[1].min())
        return solution._replace(curve=curve, spare=min(solution.spare, spare))

    def _attempts(self, count: float, dual: bool) -> Iterator[sums.Sums]:
        towers, units = self.towers, self.units
        precise = self._hidden(tf.float64)
        if self.earlier and not self.earlier.is_root:
            yield sums.as_product(towers, self._batches(), precise, self.earlier)
            return
        keep_rows = math.inf if dual else self._most_left_out(units)
        # `partial_fit` gets no second look at its rows, so it takes the most precise way at once.
        if not (count <= keep_rows or self.request.partial or self.options.C is None):
            work = count * units * (units + self.rows.features.width)
            # Tensor cores truncate their sums, which over a block of rows costs too many digits.
            if work > FLOAT32_WORK / self.leeway and not devices.current().tf32:
                with np.errstate(all="ignore"):
                    rough = sums.as_product(towers, self._batches(), self._hidden(tf.float32))
                yield rough
            yield sums.as_product(towers, self._batches(), precise)
        yield sums.as_root(towers, self._batches(), precise, self.earlier, keep_rows=keep_rows)

    def _hidden(self, dtype: tf.DType) -> hidden.Hidden:
        kernel, bias = self.weights
        return hidden.Hidden.of(self.scaling, kernel, bias, self.options.activation, dtype)

    def _batches(self) -> Iterator[Batch]:
        for block in self.rows.blocks(len(self.targets.scaling.mean)):
            yield self.targets.encode(block._replace(x=self.limits.compressed(block.x)))
