"""Checks of a map, against NumPy."""

import numpy as np
import pandas as pd
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from tests.interface.trial import LABELS, ROWS, TABLE


def distances(trial, rows):
    """From `rows` to each unit."""
    options, weights = trial.options, trial.options["feature_weights"] or np.ones(4)
    if isinstance(weights, dict):
        weights = [weights.get(name, 1) for name in TABLE]
    scales = options["standardize"] is True
    mean, scale = (ROWS.mean(axis=0), ROWS.std(axis=0)) if scales else (0, 1)
    metric = options["metric"].replace("manhattan", "cityblock")
    points = ((own - mean) / scale for own in (rows, trial.model.output_weights))
    return cdist(*points, metric, w=weights)


def shape_of(trial):
    return trial.options["m"], trial.options["n"]


def touching(trial):
    """(units, units): whether two units meet at a side or at a corner."""
    (m, n), hexagonal = shape_of(trial), trial.options["topology"] == "hexagonal"
    row, column = np.divmod(np.arange(m * n), n)
    places = np.c_[row, column + 0.5 * hexagonal * (row % 2)]
    apart = np.abs(places[:, None] - places)
    if trial.options["boundary"] == "toroid":
        apart = np.minimum(apart, [m, n] - apart)
    return (apart.max(axis=2) <= 1) & ~np.eye(m * n, dtype=bool)


def cell_values(ax):
    """What colors the squares or hexagons."""
    return np.ravel((ax.images or ax.collections)[0].get_array())


def check_distances(trial):
    som, weight, expected = trial.model, trial.weight, distances(trial, ROWS)
    assert som.output_weights.shape == (np.prod(shape_of(trial)), 4)
    assert_allclose(som.distances(ROWS), expected, atol=1e-5)
    nearest = expected.min(axis=1)
    assert_allclose(expected[np.arange(len(ROWS)), som.predict(ROWS)], nearest, atol=1e-9)
    assert_allclose(som.anomaly_score(ROWS), nearest, atol=1e-7)
    assert som.quantization_error(ROWS, sample_weight=weight) == pytest.approx(
        np.average(nearest, weights=weight)
    )

    first, second = np.argsort(expected, axis=1, kind="stable").T[:2]
    assert som.topographic_error(ROWS, sample_weight=weight) == pytest.approx(
        np.average(~touching(trial)[first, second], weights=weight)
    )
    u_matrix = np.mean(distances(trial, som.output_weights), axis=1, where=touching(trial))
    assert_allclose(som.u_matrix(), u_matrix.reshape(shape_of(trial)), atol=1e-7)
    assert_allclose(cell_values(trial.plot("u_matrix")), u_matrix, atol=1e-7)


def check_activity(trial):
    som, squared = trial.model, distances(trial, ROWS) ** 2
    sensitivity = trial.options["output_sensitivity"] or -1 / squared.min(axis=1).mean()
    assert som.output_sensitivity == pytest.approx(sensitivity, rel=1e-3)
    exponent = som.output_sensitivity * squared
    softmax = trial.options["softmax_activity"]
    expected = scipy.special.softmax(exponent, axis=1) if softmax else np.exp(exponent)
    assert_allclose(som.activity(ROWS), expected, atol=1e-4)
    assert_allclose(som.activity_layer()(ROWS), expected, atol=1e-4)


def check_statistics(trial):
    som, weight, shape = trial.model, trial.weight, shape_of(trial)
    units = som.predict(ROWS)
    members = units == np.arange(np.prod(shape))[:, None]
    assert_array_equal(som.hits(ROWS, sample_weight=weight), (members @ weight).reshape(shape))
    assert_array_equal(cell_values(trial.plot("hits", ROWS)), members.sum(axis=1))

    repeated = TABLE.assign(unit=units).loc[TABLE.index.repeat(weight)].groupby("unit")
    for method, expected in [(som.means, repeated.mean()), (som.medians, repeated.median())]:
        found = method(ROWS, sample_weight=weight)
        assert_allclose(found, expected.reindex(range(len(members))).to_numpy().reshape(*shape, 4))
    numbers = np.arange(len(members)).reshape(shape)
    assert_array_equal(som.lookup(ROWS, numbers), units)
    assert_array_equal(cell_values(trial.plot("unit_values", numbers)), numbers.ravel())


def check_labels(trial):
    som, weight, units = trial.model, trial.weight, trial.model.predict(ROWS)
    # Mixed labels, so that the weights decide some majorities.
    labels = np.random.default_rng(0).permutation(LABELS)
    names, counts = som.label_counts(ROWS, labels, sample_weight=weight)
    expected = np.zeros((np.prod(shape_of(trial)), 3))
    np.add.at(expected, (units, np.searchsorted(names, labels)), weight)
    assert_array_equal(counts, expected.reshape(*shape_of(trial), 3))
    assert som.unit_labels is None
    assert_array_equal(som.label_units(ROWS, labels, sample_weight=weight), som.unit_labels)
    assert_array_equal(som.predict_labels(ROWS), names[expected.argmax(axis=1)][units])
    groups = np.unique(som.unit_labels.ravel(), return_inverse=True)[1]
    assert_array_equal(cell_values(trial.plot("label_map")), groups)


def check_clusters(trial):
    som = trial.model
    assert som.unit_clusters is som.cluster_names is None
    scores = som.cluster_scores(ROWS)
    assert som.cluster_units(None, ROWS).max() + 1 == max(scores, key=scores.get, default=1)
    assert_array_equal(trial.plot("cluster_scores", ROWS).lines[0].get_ydata(), [*scores.values()])
    clusters = som.cluster_units(3).ravel()
    assert set(clusters) == {0, 1, 2}
    assert_array_equal(som.unit_clusters, clusters.reshape(shape_of(trial)))
    assert_array_equal(som.predict_clusters(ROWS), clusters[som.predict(ROWS)])
    assert_array_equal(cell_values(trial.plot("cluster_map")), clusters)
    assert ((stability := som.cluster_stability(ROWS, runs=1)["stability"]) <= 1).any(), stability


def check_descriptions(trial):
    som, units, clusters = (
        trial.model,
        trial.model.predict(ROWS),
        trial.model.predict_clusters(ROWS),
    )
    means = TABLE.groupby(clusters).mean().reindex(range(3))
    assert_allclose(som.describe(TABLE)[list(TABLE)], means)
    heatmap = trial.plot("cluster_heatmap", ROWS).images[0].get_array().filled(np.nan)
    assert_allclose(heatmap, (means - TABLE.mean()) / TABLE.std(ddof=0), atol=1e-9)
    expected = pd.crosstab(LABELS, clusters).reindex(columns=range(3), fill_value=0)
    assert_array_equal(som.crosstab(TABLE, LABELS), expected)

    table, places = som.annotate(TABLE), som.coordinates(ROWS)
    assert_array_equal(table[["unit", "cluster"]], np.c_[units, clusters])
    assert_allclose(table[["row", "column"]], places)
    assert_allclose(table["anomaly_score"], som.anomaly_score(ROWS))
    centres = som.grid.positions() / [som.grid.row_height, 1]
    assert_array_equal(
        cdist(*(own * [som.grid.row_height, 1] for own in (places, centres))).argmin(axis=1), units
    )
    nearest = table["anomaly_score"].groupby(units).idxmin()
    assert_array_equal(som.typical_rows(TABLE).index, nearest)

    dots = trial.plot("scatter", ROWS, LABELS).collections[-1].get_offsets()
    assert_allclose(np.sort(dots, axis=0), np.sort(places[:, ::-1], axis=0))
    assert [text.get_text() for text in trial.plot("unit_text").texts] == [*som.unit_labels.flat]
    _, edges, circles, rays = trial.plot("spanning_tree", ROWS).collections
    occupied = len(set(units))
    assert (len(edges.get_segments()), len(circles.get_offsets())) == (occupied - 1, occupied)
    assert len(rays.get_paths()) == 4 * occupied


def check_anomalies(trial):
    som, weight = trial.model, trial.weight
    assert som.anomaly_threshold is None
    new = ROWS + 0.1
    assert som.set_anomaly_threshold(new, 0.2, sample_weight=weight) == som.anomaly_threshold
    scores = som.anomaly_score(new)
    expected = np.quantile(scores, 0.8, weights=weight, method="inverted_cdf")
    assert som.anomaly_threshold == pytest.approx(expected, rel=0.002)
    assert_array_equal(som.predict_anomalies(new), scores > som.anomaly_threshold)


def check_gaps(trial):
    som, missing = trial.model, np.arange(ROWS.size).reshape(ROWS.shape) % 7 == 0
    gappy = np.where(missing, np.nan, ROWS)
    filled = som.impute(gappy)
    assert np.isfinite(filled).all()
    assert_array_equal(filled[~missing], ROWS[~missing])
    if trial.options["metric"] != "cosine":
        assert_allclose(filled[missing], som.output_weights[som.predict(gappy)][missing])


def check_pictures(trial):
    weights = trial.model.output_weights
    (panel,) = trial.plot("component_planes", ["r"]).child_axes
    assert panel.get_title() == "r"
    assert_array_equal(cell_values(panel), weights[:, 2])

    tiles = trial.plot("codebook_tiles", (2, 2)).images[0].get_array()
    assert_allclose(tiles[:2, :4:2].ravel(), (weights[0] - weights.min()) / np.ptp(weights))

    rows, _, units = trial.plot("mesh", ROWS, features=["s", 1]).collections
    assert_allclose(units.get_offsets(), weights[:, [3, 1]])
    assert_allclose(np.sort(rows.get_offsets(), axis=0), np.sort(ROWS[:, [3, 1]], axis=0))

    panels = {ax.get_title(): ax for ax in trial.plot("overview", ROWS).axes}
    assert {"U-matrix", "Hits", "Labels", "Clusters", "Component planes"} < set(panels)
    rows, _, units = (own.get_offsets() for own in panels["Mesh"].collections)
    assert rows.shape == (len(ROWS), 2)
    assert np.isfinite(rows).all()
    # Principal components are uncorrelated, and the first spreads most.
    spread = np.cov(units.T)
    assert abs(spread[0, 1]) < 1e-6 * spread[0, 0]
    assert spread[0, 0] > spread[1, 1]


def check_partial_fit(trial):
    som, shifted = trial.model, ROWS + np.array([4, -4, 2, 0])
    before = som.quantization_error(shifted)
    som.partial_fit(shifted)
    assert som.quantization_error(shifted) < before
    assert som.unit_labels is som.unit_clusters is som.anomaly_threshold is None


CHECKS = [
    check_distances,
    check_activity,
    check_statistics,
    check_labels,
    check_clusters,
    check_descriptions,
    check_anomalies,
    check_gaps,
    check_pictures,
    check_partial_fit,
]
