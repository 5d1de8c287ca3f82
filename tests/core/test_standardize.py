"""`standardize="auto"`: what is left alone, and what no wild value may spoil."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine, make_blobs
from sklearn.decomposition import PCA

import tfsom
from tests.helpers import fitted
from tfsom.core.limits import Limits

IRIS, DIGITS = load_iris(return_X_y=True), load_digits(return_X_y=True)
BLOBS = make_blobs(300, 4, random_state=0)
CLASSIFIERS = {
    "glvq": lambda **options: tfsom.GLVQ(seed=0, **options),
    "elm": lambda **options: tfsom.ELMClassifier(200, seed=0, **options),
    "network": lambda **options: tfsom.NetworkClassifier(seed=0, **options),
}


def trained(name, x, y, **options):
    model = CLASSIFIERS[name](**options)
    model.fit(x, y, verbose=0)
    return model


def label_accuracy(som, x, y):
    som.label_units(x, y)
    return np.mean(som.predict_labels(x) == y)


@pytest.mark.parametrize("x", [IRIS[0], DIGITS[0], BLOBS[0], PCA(50).fit_transform(DIGITS[0])])
def test_a_shared_scale_is_left_alone(x):
    som = fitted(x)
    assert som.standardization is None
    assert_array_equal(som.output_weights, fitted(x, standardize=False).output_weights)


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_mixed_units_are_scaled(load):
    x, y = load(return_X_y=True)
    som = fitted(x, 8, 8, epochs=30)
    assert_allclose(np.median(som.standardization.scale / x.std(axis=0)), 1, atol=0.02)
    assert label_accuracy(som, x, y) > 0.94
    assert ((x.min(axis=0) <= som.output_weights) & (som.output_weights <= x.max(axis=0))).all()


@pytest.mark.parametrize(("columns", "factor"), [(3, 12), (6, 30)])
def test_several_columns_of_a_larger_unit_do_not_rule(columns, factor, rng):
    x = np.c_[BLOBS[0] / BLOBS[0].std(axis=0), factor * rng.normal(size=(300, columns))]
    assert label_accuracy(fitted(x, 10, 10, epochs=30), x, BLOBS[1]) > 0.9


def test_directions_stay_those_from_zero():
    x = np.abs(BLOBS[0]) * [1, 1, 1, 100]
    som = fitted(x, metric="cosine")
    assert_array_equal(som.predict(x), som.predict(3 * x))


def test_a_scaled_map_keeps_rare_clusters_where_they_are(rng):
    x = rng.normal(size=(3000, 4)) * [1, 1, 1, 100]
    x[:120, 0] += np.repeat([30, 60], 60)
    som = fitted(x, 10, 10, epochs=30)
    assert_allclose(som.output_weights[som.predict(x[:120]), 0], x[:120, 0], atol=12)


@pytest.mark.parametrize("codes", [[-9999], [-9999, -9998], [-999, 9999]])
@pytest.mark.parametrize("flag", [False, True])
def test_many_sentinels_leave_their_column_its_say(codes, flag, rng):
    x = rng.normal(size=(1500, 4))
    y = x[:, 0] > 1
    x[:, 0] = y if flag else x[:, 0]
    x[:450, 0] = np.resize(codes, 450)
    assert trained("elm", x, y).score(x[450:], y[450:]) > 0.95


def test_a_timestamp_does_not_rule(rng):
    x = np.c_[BLOBS[0], 1.7e9 + 1e7 * rng.random(300)]
    assert label_accuracy(fitted(x, 10, 10, epochs=30), x, BLOBS[1]) > 0.97


@pytest.mark.parametrize(
    ("cells", "value", "algorithm"),
    [(3, 1e30, "batch"), (1, 1e12, "online"), (30, -9999, "batch")],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wild_values_spoil_no_other_row(cells, value, algorithm, dtype):
    x = BLOBS[0].astype(dtype)
    x[:cells, 1] = value
    som, clean = (fitted(own, 10, 10, epochs=None, algorithm=algorithm) for own in (x, BLOBS[0]))
    rest = x[cells:]
    assert len(set(som.predict(rest))) > 0.85 * len(set(clean.predict(rest)))
    assert som.quantization_error(rest) < 1.15 * clean.quantization_error(rest)
    scores = som.anomaly_score(x)
    assert scores[:cells].min() > scores[cells:].max()


def test_all_distances_agree_and_grow_beyond_the_limits(tmp_path):
    x = BLOBS[0] * [1, 1, 1, 1000]
    x[0, 0] = 1e9
    som, far = fitted(x), np.tile(x[1], (6, 1))
    far[:, 0], far[::2, 2] = [30, 30, 1e3, 1e3, 1e30, 1e30], np.nan
    scores, table = som.anomaly_score(far), som.distances(far)
    assert (scores[2:] > scores[:-2]).all()
    assert_allclose(table.min(axis=1), scores)
    assert_array_equal(table.argmin(axis=1), som.predict(far))
    assert_allclose(tf.function(som, jit_compile=True)(far)["distance"], scores)
    assert_allclose(som.activity_layer()(far), som.activity(far), rtol=1e-5)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_row_of_sentinels_spoils_no_classifier(name):
    x, y = IRIS
    assert trained(name, np.r_[x, [[-9999] * 4]], np.r_[y, 1]).score(x, y) > 0.94


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_constant_column_has_no_say(name):
    x, y = DIGITS
    model = trained(name, np.c_[x, np.full(len(x), 100)][:600], y[:600])
    same, other = (model.predict_proba(np.c_[x, np.full(len(x), v)]) for v in (100, 110))
    assert_array_equal(same, other)
    assert model.left_out["64"] == "it is constant"


@pytest.mark.parametrize("standardize", ["auto", True, False])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_gap_counts_as_the_mean(name, standardize, rng):
    x = np.where(rng.random((150, 5)) < [0.1, 0.1, 0.1, 0.1, 1], np.nan, np.c_[IRIS[0], IRIS[1]])
    model = trained(name, x, IRIS[1], standardize=standardize)
    assert model.score(x, IRIS[1]) > 0.85
    filled = np.where(np.isnan(x), np.r_[np.nanmean(x[:, :4], axis=0), 7], x)
    assert_allclose(model.predict_proba(x), model.predict_proba(filled), atol=1e-5)
    assert_allclose(model(x)["probabilities"], model.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize("standardize", ["auto", True, False])
@pytest.mark.parametrize("form", [np.asarray, tf.data.Dataset.from_tensor_slices])
def test_a_map_leaves_out_a_feature_without_values(standardize, form):
    x = np.c_[BLOBS[0], np.full(300, np.nan)]
    som, without = (fitted(form(own), standardize=standardize) for own in (x, BLOBS[0]))
    assert som.left_out == {"4": "it has no values"}
    assert np.isnan(som.output_weights[:, 4]).all()
    assert som.quantization_error(x) == pytest.approx(without.quantization_error(BLOBS[0]), 0.05)
    assert_array_equal(som.anomaly_score(np.nan_to_num(x, nan=50)), som.anomaly_score(x))
    assert_array_equal(som.impute(x), x)
    assert som.predict([[np.nan] * 4 + [1]]) == -1


def test_a_row_without_weight_changes_no_scaling():
    x, y = np.r_[IRIS[0], [[1e6] * 4]], np.r_[IRIS[1], 0]
    models = [tfsom.GLVQ(), tfsom.GLVQ()]
    models[0].fit(x, y, sample_weight=np.r_[np.full(150, 2), 0], verbose=0)
    models[1].fit(*IRIS, verbose=0)
    assert_allclose(*(model.standardization for model in models))


def test_the_first_rows_of_a_stream_mute_no_feature():
    (x, y), elm = DIGITS, tfsom.ELMClassifier(100)
    elm.partial_fit(x[:10], y[:10])
    assert not elm.left_out


def test_compression_is_the_same_in_a_graph_and_can_be_undone(rng):
    limits = Limits(np.array([-1, -np.inf, 0.0]), np.array([1, np.inf, 5]), np.zeros(3))
    x = rng.standard_cauchy((500, 3))
    found = limits.compressed(x)
    assert_allclose(limits.compressed(tf.constant(x)), found)
    assert_allclose(limits.expanded(found), x)
    assert_allclose(found[x[:, 0] > 1, 0], 1 + np.log1p(4 * (x[x[:, 0] > 1, 0] - 1)) / 4)


@pytest.mark.parametrize("load", [load_digits, load_wine, load_breast_cancer, load_iris])
def test_impute_with_few_values_is_no_worse_than_the_means(load, rng):
    x = load().data
    gappy = np.where(rng.random(x.shape) < 0.9, np.nan, x)
    filled = fitted(gappy, None, None, epochs=None).impute(gappy)
    unit = x.std(axis=0) if load in (load_wine, load_breast_cancer) else 1
    guessed = np.isnan(gappy) & ~np.isnan(filled)
    ours, means = (
        np.mean(((own - x) / unit)[guessed] ** 2) for own in (filled, np.nanmean(gappy, axis=0))
    )
    assert ours <= means
