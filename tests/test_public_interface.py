"""Every public method, property and plot, on a default model and on all pairs of options.

The checks themselves are in `tests/interface`.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import pytest

import tfsom
from tests.interface import shared, som, supervised
from tests.interface.cover import pairwise
from tests.interface.trial import LABELS, ROWS, TARGETS, Trial
from tests.langid.sentences import X, Y


class Subject(NamedTuple):
    data: tuple[Any, Any]
    required: dict[str, Any]
    choices: dict[str, list[Any]]
    checks: list[Callable[[Trial], None]]
    plots: str
    allowed: Callable[[dict[str, Any]], bool] = lambda options: True
    epochs: int | None = 2  # of the models with options


def map_allows(options):
    odd_hexagons = options.get("m") == 1 and options.get("topology") == "hexagonal"
    misfit_start = options.get("m") == 1 and np.ndim(options.get("init"))
    return not (misfit_start or (odd_hexagons and options.get("boundary") == "toroid"))


def glvq_allows(options):
    if options.get("rank") and options.get("relevance", "matrix") not in ("matrix", "local"):
        return False
    sets_steps = options.get("optimizer") or options.get("learning_rate")
    return not (sets_steps and options.get("solver") == "lbfgs")


def elm_allows(options):
    given = {options[name] is not None for name in ("kernel", "bias") if name in options}
    if len(given) > 1 or (True in given and options.get("hidden_units", 12) != 12):
        return False
    penalties = {"pinv": [None], "dual": ["auto", 10], "primal": ["auto", 10]}
    fitting = penalties.get(options.get("solver"))
    return not fitting or "C" not in options or options["C"] in fitting


# These trace or load anew for each model, so only the default model and one other take them.
SLOW_CHECKS = {
    "export": shared.check_export,
    "pretrained": supervised.check_pretrained,
    "with_languages": supervised.check_added_language,
}
COMMON = {"seed": [0, 1], "name": [None, "named"]}
CLASS_WEIGHTS = {"class_weight": [None, "balanced", {"a": 3.0}]}
ELM_CHOICES = {
    "hidden_units": [12, 120, "auto"],
    "activation": ["auto", *supervised.ACTIVATIONS],
    "C": ["auto", None, 10],
    "solver": ["auto", "pinv", "dual", "primal"],
    "random_type": ["normal", "uniform"],
    "kernel": [None, np.random.default_rng(0).normal(size=(4, 12)) / 2],
    "bias": [None, np.linspace(-1, 1, 12)],
    "standardize": ["auto", True, False],
}
NETWORK_CHOICES = {
    "hidden_units": [8, 16],
    "activation": ["relu", "sigmoid", "tanh"],
    "learning_rate": [0.01, 0.03],
}
ELM_CHECKS = [supervised.check_solution, supervised.check_choice_of_c, supervised.check_more_rows]

SUBJECTS = {
    tfsom.SelfOrganizingMap: Subject(
        (ROWS, None),
        {"m": 4, "n": 5},
        {
            "m": [4, 1],
            "n": [5],
            "topology": ["rectangular", "hexagonal"],
            "boundary": ["planar", "toroid"],
            "neighborhood": ["gaussian", "cut_gaussian", "bubble"],
            "metric": ["euclidean", "cosine", "manhattan"],
            "initial_radius": [None, 1.5],
            "final_radius": [1, 0],
            "std_coeff": [0.5, 0.8],
            "decay": ["exponential", "linear"],
            "initial_learning_rate": [None, 0.7],
            "final_learning_rate": [0.01, 0.1],
            "algorithm": ["batch", "online"],
            "exact": [False, True],
            "init": ["pca", "sample", "random", ROWS[:80:4]],
            "output_sensitivity": [None, -0.5],
            "softmax_activity": [False, True],
            "standardize": ["auto", True, False],
            "feature_weights": [None, [1, 2, 0, 0.5], {"q": 3}],
        },
        som.CHECKS,
        "cluster_map codebook_tiles component_planes hits label_map mesh overview u_matrix "
        "unit_values cluster_heatmap cluster_scores scatter spanning_tree unit_text",
        map_allows,
    ),
    tfsom.GLVQ: Subject(
        (ROWS, LABELS),
        {},
        {
            "prototypes_per_class": ["auto", 1, [2, 1, 3]],
            "relevance": ["auto", None, "diagonal", "matrix", "local"],
            "rank": [None, 2],
            "slope": [13, 2],
            "standardize": ["auto", True, False],
            "initialize_by": ["class-mean", "random-input", "random", (ROWS[::15], LABELS[::15])],
            "solver": ["auto", "lbfgs", "minibatch"],
            "optimizer": [None, "sgd"],
            "learning_rate": [None, 0.05],
            "validation_set_percentage": [None, 20],
            "stop_by": [5, None],
            "min_delta": [0.001, 0],
            **CLASS_WEIGHTS,
        },
        [
            shared.check_classifier,
            supervised.check_prototypes,
            supervised.check_learned_metric,
            supervised.check_more_steps,
        ],
        "confusion_matrix decision_regions relevances",
        glvq_allows,
    ),
    tfsom.ELMClassifier: Subject(
        (ROWS, LABELS),
        {"hidden_units": 20},
        ELM_CHOICES | CLASS_WEIGHTS,
        [shared.check_classifier, *ELM_CHECKS],
        "c_curve confusion_matrix output_weights",
        elm_allows,
        epochs=None,
    ),
    tfsom.ELMRegressor: Subject(
        (ROWS, TARGETS),
        {"hidden_units": 20},
        ELM_CHOICES,
        [supervised.check_regression, *ELM_CHECKS],
        "c_curve output_weights predicted_against_actual",
        elm_allows,
        epochs=None,
    ),
    tfsom.NetworkClassifier: Subject(
        (ROWS, LABELS),
        {},
        NETWORK_CHOICES | CLASS_WEIGHTS | {"standardize": ["auto", True, False]},
        [shared.check_classifier],
        "confusion_matrix",
    ),
    tfsom.LanguageIdentifier: Subject(
        (np.array(X), Y),
        {},
        {
            "features": [None, tfsom.LanguageFeatures(ngrams=3, buckets=512, dimensions=4)],
            "languages": [None, ["nl", "en"]],
            **NETWORK_CHOICES,
        },
        [supervised.check_languages, supervised.check_shares_and_spans],
        "confusion_matrix",
        epochs=1,
    ),
}


def public_names(kind):
    """The methods and properties that tfsom's own classes define."""
    return {
        name
        for base in kind.__mro__
        if base.__module__.startswith("tfsom.")
        for name, member in vars(base).items()
        if not name.startswith("_") and hasattr(member, "__get__")
    }


def plots_of(subject):
    return {"learning_curves", *subject.plots.split()}


def every_case():
    for kind, subject in SUBJECTS.items():
        yield pytest.param(kind, None, True, id=f"{kind.__name__}-default")
        for number, options in enumerate(pairwise(subject.choices | COMMON, subject.allowed)):
            # The first takes the first value of each option, and so is much like the default.
            yield pytest.param(kind, options, number == 1, id=f"{kind.__name__}-{number}")


@pytest.mark.parametrize(("kind", "options", "in_full"), list(every_case()))
def test_every_public_name_works(kind, options, in_full, tmp_path):
    subject = SUBJECTS[kind]
    model = kind(**options or subject.required | {"seed": 0})
    epochs = None if options is None else subject.epochs
    trial = Trial(model, *subject.data, tmp_path, is_default=options is None, epochs=epochs)
    slow = [check for name, check in SLOW_CHECKS.items() if in_full and hasattr(kind, name)]
    for check in [*shared.EVERY_MODEL, *slow, *subject.checks]:
        check(trial)
    assert public_names(kind) - trial.used <= (set() if in_full else set(SLOW_CHECKS))
    assert trial.plotted == plots_of(subject)


def test_no_model_plot_or_option_is_missed():
    classes = [own for name in tfsom.__all__ if inspect.isclass(own := getattr(tfsom, name))]
    assert set(SUBJECTS) == {own for own in classes if issubclass(own, keras.Model)}
    assert set().union(*map(plots_of, SUBJECTS.values())) == set(tfsom.plots.__all__)
    for kind, subject in SUBJECTS.items():
        parameters = inspect.signature(kind).parameters.values()
        named = {own.name for own in parameters if own.kind is not own.VAR_KEYWORD}
        # The config also has the options that arrive through `**`.
        saved = set(kind(**subject.required).get_config()) - {"format_version"}
        assert named | saved == set(subject.choices | COMMON)
