"""Checks of GLVQ, the ELMs and the language identifier, against NumPy."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.metrics import mean_squared_error, r2_score

from tests.interface.shared import check_accuracy
from tests.interface.trial import LABELS, ROWS, TARGETS
from tests.langid.sentences import BY_LANGUAGE, OTHERS, UNSEEN

ACTIVATIONS = {
    "sigmoid": scipy.special.expit,
    "relu": lambda z: np.maximum(z, 0),
    "sin": np.sin,
    "tanh": np.tanh,
    "leaky_relu": lambda z: np.maximum(z, 0.1 * z),
}


def scaled(trial, rows):
    return (rows - ROWS.mean(axis=0)) / ROWS.std(axis=0) if trial.options["standardize"] else rows


def relevance_matrices(trial):
    """Λ of each prototype."""
    relevances = trial.model.relevances if trial.options["relevance"] else np.ones(4)
    matrix = np.diag(relevances) if relevances.ndim == 1 else relevances
    return np.broadcast_to(matrix, (len(trial.model.prototypes), 4, 4))


def check_prototypes(trial):
    glvq, labels = trial.model, trial.model.prototype_labels
    assert_array_equal(labels, np.repeat(glvq.classes, glvq.prototypes_per_class))
    counts = trial.options["prototypes_per_class"]
    if isinstance(trial.options["initialize_by"], str) and counts != "auto":
        assert_array_equal(glvq.prototypes_per_class, counts)
    apart = scaled(trial, ROWS)[:, None] - scaled(trial, glvq.prototypes)
    squared = np.einsum("rpi,pij,rpj->rp", apart, relevance_matrices(trial), apart)
    winner, rival, margin = glvq.explain(ROWS)
    assert_array_equal(winner, squared.argmin(axis=1))
    others = np.where(labels == labels[winner, None], np.inf, squared)
    assert_array_equal(rival, others.argmin(axis=1))
    near, far = squared.min(axis=1), others.min(axis=1)
    assert_allclose(margin, (far - near) / (far + near), atol=1e-6)
    assert_array_equal(glvq.predict(ROWS), labels[winner])
    assert_array_equal(glvq.predict(ROWS, min_margin=0.5).mask, margin < 0.5)

    ax = trial.plot("decision_regions", ROWS, LABELS)
    assert [len(dots.get_offsets()) for dots in ax.collections] == [len(ROWS), len(labels)]
    assert len(np.unique(ax.images[0].get_array()[..., 0])) > 1


def check_learned_metric(trial):
    glvq, relevance = trial.model, trial.options["relevance"]
    if relevance is None:
        for call in (
            lambda: glvq.relevances,
            lambda: glvq.project(ROWS),
            lambda: trial.plot("relevances"),
        ):
            with pytest.raises(ValueError, match="no learned metric"):
                call()
        return
    matrices = relevance_matrices(trial)
    assert_allclose(np.trace(matrices, axis1=1, axis2=2), 1)
    assert np.linalg.matrix_rank(matrices[0], 1e-12) <= (trial.options["rank"] or 4)
    mean = matrices.mean(axis=0)
    projected = glvq.project(ROWS, 4 if relevance == "local" else trial.options["rank"] or 4)
    found, expected = pdist(projected), pdist(scaled(trial, ROWS), "mahalanobis", VI=mean)
    # Without `standardize`, the model may still scale all features by one factor.
    factor = 1 if trial.options["standardize"] else found.sum() / expected.sum()
    assert_allclose(found, factor * expected, atol=1e-6)

    ax = trial.plot("relevances")
    shown = ax.images[0].get_array() if ax.images else [bar.get_height() for bar in ax.patches]
    diagonals = matrices.diagonal(axis1=1, axis2=2)
    assert_allclose(shown, diagonals if relevance == "local" else glvq.relevances)


def check_more_steps(trial):
    if adds_rows(trial):
        before = trial.model.prototypes
        history = trial.model.partial_fit(ROWS + 1, LABELS)
        assert np.isfinite(history.history["loss"]).all()
        assert 0 < np.abs(trial.model.prototypes - before).max() < np.ptp(ROWS)


def adds_rows(trial):
    """Whether `partial_fit` is open to the model. If not, it must say why."""
    if trial.options.get("class_weight") != "balanced":
        return True
    with pytest.raises(ValueError, match="balanced"):
        trial.model.partial_fit(*trial.data)
    return False


def assert_least_squares(trial, copies):
    """β is the solution for so many `copies` of the rows."""
    elm, hidden, weight = trial.model, trial.model.hidden_features(ROWS), np.ones(len(ROWS))
    if trial.y is LABELS:
        targets, by_class = 1.0 * (LABELS[:, None] == elm.classes), trial.options["class_weight"]
        if by_class == "balanced":
            weight = targets @ (len(ROWS) / 3 / targets.sum(axis=0))
        elif by_class:
            weight = np.array([dict(by_class).get(label, 1) for label in LABELS])
    else:
        targets = TARGETS - elm.intercept
    # At the minimum, the gradients of the error and of the penalty cancel.
    weighted = copies * hidden.T * weight
    gradient = weighted @ (hidden @ elm.beta - targets) + elm.beta / (elm.C or np.inf)
    assert np.abs(gradient).max() < 1e-4 * np.abs(weighted @ targets).max()


def check_solution(trial):
    elm, options, hidden = trial.model, trial.options, trial.model.hidden_features(ROWS)
    assert hidden.shape == (len(ROWS), elm.hidden_units)
    assert options["hidden_units"] in ("auto", elm.hidden_units)
    if options["kernel"] is not None:
        inputs = scaled(trial, ROWS) @ options["kernel"] + options["bias"]
        assert_allclose(hidden, ACTIVATIONS[options["activation"]](inputs), atol=1e-6)
    assert_least_squares(trial, copies=1)
    assert_array_equal(trial.plot("output_weights").images[0].get_array(), elm.beta.T)
    if trial.y is LABELS:
        assert_array_equal(elm.predict(ROWS), elm.classes[(hidden @ elm.beta).argmax(axis=1)])


def check_choice_of_c(trial):
    elm = trial.model
    if trial.options["C"] == "auto":
        candidates, errors = elm.c_curve
        (chosen,) = errors[np.isclose(candidates, elm.C, atol=0)]
        assert chosen == pytest.approx(errors.min(), rel=1e-3)
        assert_array_equal(trial.plot("c_curve").lines[0].get_data(), elm.c_curve)
    else:
        assert trial.options["C"] == elm.C
        for call in (lambda: elm.c_curve, lambda: trial.plot("c_curve")):
            with pytest.raises(ValueError, match="has a curve"):
                call()


def check_more_rows(trial):
    if adds_rows(trial):
        trial.model.partial_fit(*trial.data)
        assert_least_squares(trial, copies=2)


def check_regression(trial):
    elm, weight, predicted = trial.model, trial.weight, trial.model.predict(ROWS)
    assert_allclose(elm.intercept, TARGETS.mean(axis=0) * bool(trial.options["standardize"]))
    expected, margin = (
        elm.hidden_features(ROWS) @ elm.beta + elm.intercept,
        np.ptp(TARGETS, axis=0) / 4,
    )
    if trial.options["standardize"] == "auto" and trial.options["kernel"] is None:
        expected = expected.clip(TARGETS.min(axis=0) - margin, TARGETS.max(axis=0) + margin)
    assert_allclose(predicted, expected, atol=1e-5)
    r2 = r2_score(TARGETS, predicted, sample_weight=weight)
    error = mean_squared_error(TARGETS, predicted, sample_weight=weight)
    assert elm.score(ROWS, TARGETS, sample_weight=weight) == pytest.approx(r2)
    assert elm.evaluate(ROWS, TARGETS, sample_weight=weight) == pytest.approx(
        [error, error**0.5, r2]
    )
    assert r2 > 0.9 or not trial.is_default
    dots = trial.plot("predicted_against_actual", ROWS, TARGETS + 1).collections[1].get_offsets()
    expected = np.c_[TARGETS[:, 1] + 1, predicted[:, 1]]
    assert_allclose(np.sort(dots, axis=0), np.sort(expected, axis=0))


def check_languages(trial):
    langid, texts = trial.model, [*UNSEEN.values(), "12345", "in"]
    assert langid.input_dtype == "string"
    assert list(langid.languages) == (trial.options["languages"] or ["en", "it", "nl"])
    answers, known = np.append(langid.languages, "und"), langid.predict_proba(texts)
    every = np.c_[known, 1 - known.sum(axis=1)]
    assert every.min() > -1e-6
    assert_array_equal(langid.predict(texts), answers[every.argmax(axis=1)])
    assert list(langid.predict(texts)[:-1]) == [*UNSEEN, "und"] or not trial.is_default
    best, probabilities = langid.top_k(texts, 2)
    assert_array_equal(best[:, 0], langid.predict(texts))
    assert_allclose(probabilities, np.sort(every)[:, :-3:-1], atol=1e-6)
    assert_allclose(trial.plain_model(texts)["confidence"], known.max(axis=1), atol=1e-6)
    check_accuracy(trial, answers)


def check_shares_and_spans(trial):
    langid, parts = trial.model, [" ".join(BY_LANGUAGE[code]) + " " for code in ("nl", "en")]
    text = "".join(parts)
    shares, spans = langid.shares(text), langid.spans(text)
    letters = dict.fromkeys(shares, 0)
    for start, end, code in spans:
        letters[code] += sum(map(str.isalpha, text[start:end]))
    assert_allclose(
        list(shares.values()), np.divide([*letters.values()], sum(letters.values())), 1e-4
    )
    in_graph = trial.plain_model([text], shares=True)["shares"][0]
    assert_allclose(in_graph, [shares.get(code, 0) for code in langid.languages], atol=1e-6)
    expected = [(0, len(parts[0]), "nl"), (len(parts[0]), len(text), "en")]
    assert spans == expected or not trial.is_default


def check_added_language(trial):
    langid, old = trial.model, list(trial.model.languages)
    grown = langid.with_languages([OTHERS["ru"]], ["ru"], epochs=1, verbose=0)
    assert list(grown.languages) == [*old, "ru"]
    assert list(langid.languages) == old
    before, after = (model.predict_proba(trial.x, languages=old) for model in (langid, grown))
    assert_array_equal(after.argmax(axis=1), before.argmax(axis=1))


def check_pretrained(trial):
    codes = list(trial.model.languages)
    assert list(trial.model.pretrained(codes).predict([UNSEEN[code] for code in codes])) == codes
