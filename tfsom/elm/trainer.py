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
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas
from tfsom.core.limits import Limits
from tfsom.core.training.trainer import Logs, Request, Trainer
from tfsom.elm import hidden, solve, sums
from tfsom.elm.options import LARGEST_SYSTEM, Options
from tfsom.elm.parameters import Layers, Statistics

# A stream with more values than this is read again for each step of the fit.
HELD_VALUES = 2**23
# With fewer multiplications than this, float32 saves too little to risk a second pass.
FLOAT32_WORK = 2**32
LEAVE_ONE_OUT_VALUES = 2**24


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
        self.earlier = request.earlier.statistics.required_sums() if request.earlier else None
        units, features = self.options.hidden_units, request.rows.features.width
        sample_size = int(np.clip(2**30 // (units * (features + 32)), 2000, 50_000))
        # Enough to know that a stream that is not held whole has too many rows for the dual.
        most_dual = LARGEST_SYSTEM if self.options.solver == "dual" else min(units, LARGEST_SYSTEM)
        # With few rows for its units, only leaving each out finds a good C.
        few = max(min(10 * units + 1000, LEAVE_ONE_OUT_VALUES // units), min(units, LARGEST_SYSTEM))
        self.most_left_out = few if self.options.C == "auto" else 0
        least = max(sample_size, most_dual, self.most_left_out)
        held, complete = sampling.hold(request.rows, least, request.rng.spawn(1)[0], HELD_VALUES)
        self.rows = held if complete else request.rows
        self.towers = replicas.Towers.reading(request.strategy, self.rows)
        self.sample = sampling.fixed_sample(held, sample_size)
        self.targets = self._targets()
        self.layout = self.targets.layout
        self.scaling, self.limits, self.weights = self._hidden_layer(held)
        self.sums, self.solution = self._solve()
        if not request.layout:
            garbage_collection.expect(self.sums.matrix.nbytes)

    def _targets(self) -> Targets:
        """Check the targets, and say how they become T."""
        raise NotImplementedError

    def _completed(self, layers: Layers, penalty: Any, statistics: Statistics) -> Any:
        """The model's parameters."""
        raise NotImplementedError

    def preview(self) -> ArrayRows:
        return self.sample

    def start(self) -> Any:
        (kernel, bias), solution, targets = self.weights, self.solution, self.targets.scaling
        hidden = self.scaling, kernel, bias, self.options.activation
        layers = Layers(*hidden, solution.beta * targets.scale, targets, self.limits)
        statistics = Statistics(self.sums, solution.curve, self.request.partial)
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
            weights = list(hidden.draw(features, options.hidden_units, *kind, self.request.rng))
        elif len(options.kernel) == features:
            weights = [options.kernel, options.bias]
        else:
            raise DataError(
                f"The data has {features} features, but `kernel` {len(options.kernel)}."
            )
        if options.standardize == standardize.AUTO and options.kernel is None:
            return *standardize.robust(rows, held, self.request.partial), weights
        if not options.standardize:
            limits = standardize.plain(replicas.Towers(), self.sample, rows.extremes)[1]
            return scaling.Scaling.identity(features), limits, weights
        moments, limits = standardize.plain(self.towers, self.rows, rows.extremes, kurtosis=True)
        if options.kernel is None and moments.kurtosis is not None:
            weights[0] *= hidden.tail_factors(moments.kurtosis)[:, None]
        return moments.scaling(rows.features), limits, weights

    def _solve(self) -> tuple[sums.Sums, solve.Solution]:
        """Try each way of summing in turn, until rounding is known to have done no harm."""
        options, units = self.options, self.options.hidden_units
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
            solution = solve.solve(found, options.C, dual)
            if solution.trusted:
                return found, solution
        raise DataError(
            "These rows need more precision than the sums of the earlier `fit` have. Fit all rows "
            "at once, or use `partial_fit` from the start."
        )

    def _attempts(self, count: float, dual: bool) -> Iterator[sums.Sums]:
        towers, units = self.towers, self.options.hidden_units
        precise = self._hidden(tf.float64)
        if self.earlier and not self.earlier.is_root:
            yield sums.as_product(towers, self._batches(), precise, self.earlier)
            return
        keep_rows = math.inf if dual else self.most_left_out
        # `partial_fit` gets no second look at its rows, so it takes the most precise way at once.
        if not (count <= keep_rows or self.request.partial or self.options.C is None):
            work = count * units * (units + self.rows.features.width)
            # Tensor cores truncate their sums, which over a block of rows costs too many digits.
            if work > FLOAT32_WORK and not devices.current().tf32:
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
