import numpy as np
import pytest
import scipy.optimize
import tensorflow as tf
from numpy.testing import assert_allclose

import tfsom
from tests import reference
from tfsom.core.data.rows import Batch
from tfsom.glvq import cost, lbfgs

CLASSES = np.array([0, 0, 1, 2, 2, 2])
SHAPES = {None: None, "diagonal": (4,), "matrix": (2, 4), "local": (6, 2, 4)}


@pytest.fixture(params=SHAPES)
def problem(request, rng):
    batch = Batch(rng.normal(size=(30, 4)), rng.integers(0, 3, 30, np.int32), rng.random(30))
    shapes = [(6, 4), SHAPES[request.param]]
    return request.param, batch, [rng.normal(size=shape) for shape in shapes if shape]


def slow_cost(batch, prototypes, omega=None):
    return reference.glvq_cost(*batch[:3], prototypes, CLASSES, omega, 3.0)


def finite_differences(batch, weights):
    gradients = [np.zeros_like(weight) for weight in weights]
    for weight, gradient in zip(weights, gradients, strict=True):
        for index in np.ndindex(weight.shape):
            for step in (1e-6, -1e-6):
                weight[index] += step
                gradient[index] += slow_cost(batch, *weights) / (2 * step)
                weight[index] -= step
    return gradients


def test_cost_and_gradient_against_finite_differences(problem):
    _, batch, weights = problem
    totals, *gradients = cost.sums(batch, cost.Rivalry.of(CLASSES, np.ones(3, bool), 3.0), *weights)
    assert totals[0].numpy() == pytest.approx(slow_cost(batch, *weights))
    for found, expected in zip(gradients, finite_differences(batch, weights), strict=True):
        assert_allclose(found, expected, atol=1e-6)


def test_the_layer_and_the_loss_give_the_same_cost_and_gradient(problem):
    relevance, batch, weights = problem
    rank = 2 if relevance in ("matrix", "local") else None
    layer = tfsom.Prototypes(3, [2, 1, 3], relevance=relevance, rank=rank, dtype="float64")
    layer.build((None, 4))
    layer.set_weights(weights)
    loss = tfsom.GLVQLoss(3.0, reduction="sum", dtype="float64")
    with tf.GradientTape() as tape:
        total = loss(batch.y, layer(batch.x), batch.weight)
    assert total.numpy() == pytest.approx(slow_cost(batch, *weights))
    gradients = tape.gradient(total, layer.weights)
    for found, expected in zip(gradients, finite_differences(batch, weights), strict=True):
        assert_allclose(found, expected, atol=1e-6)


def test_one_step_by_hand():
    model = tfsom.GLVQ(standardize=False, slope=1, optimizer="sgd", learning_rate=4)
    model.fit([[0], [1], [3], [4]], [0, 0, 1, 1], epochs=1, verbose=0)
    assert_allclose(model.prototypes[:, 0], [0.5122838, 3.4877162], atol=1e-7)


def test_lbfgs_finds_rosenbrocks_minimum():
    def rosenbrock(point):
        return tf.constant([scipy.optimize.rosen(point)]), tf.constant(
            scipy.optimize.rosen_der(point)
        )

    start = lbfgs.Search(*map(tf.constant, lbfgs.start(np.zeros(5), 1)))
    found = lbfgs.descend(lambda point: rosenbrock(point.numpy()), start, 100)
    assert_allclose(found.point, 1, atol=1e-6)
