import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import tfsom
from tests.helpers import fitted, with_weights
from tests.test_summaries import read_events
from tfsom import plots


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure()).figure.subplots()


@pytest.fixture
def table(x):
    return pd.DataFrame(x, columns=["$a^$", "b", "c"]), np.repeat([r"$\bad$", "_low", "z"], 67)


def glvq(table, **options):
    model = tfsom.GLVQ(2, seed=0, **options)
    model.fit(*table, epochs=2, verbose=0)
    return model


def test_the_map_shows_its_u_matrix(som, ax):
    np.testing.assert_array_equal(plots.u_matrix(som, ax=ax).images[0].get_array(), som.u_matrix())


@pytest.mark.parametrize("relevance", ["diagonal", "matrix", "local"])
def test_users_text_is_not_read_as_a_formula(table, relevance):
    model = glvq(table, relevance=relevance)
    axes = FigureCanvasAgg(Figure()).figure.subplots(1, 3)
    plots.relevances(model, ax=axes[0])
    plots.confusion_matrix(model, *table, ax=axes[1])
    plots.decision_regions(model, *table, features=["$a^$", 2], ax=axes[2])
    axes[0].figure.canvas.draw()
    assert [text.get_text() for text in axes[2].get_legend().texts] == [r"\$\bad\$", "_low", "z"]


def test_regions_have_the_color_of_the_prototypes_in_them(table, ax):
    two = table[0].iloc[:, :2], table[1]
    image = plots.decision_regions(glvq(two), *two, ax=ax).images[0]
    left, right, bottom, top = image.get_extent()
    marks = ax.collections[1]
    for (across, up), color in zip(marks.get_offsets(), marks.get_facecolors(), strict=True):
        pixel = (
            int(200 * (up - bottom) / (top - bottom)),
            int(200 * (across - left) / (right - left)),
        )
        np.testing.assert_allclose(image.get_array()[pixel], 0.8 + 0.2 * color[:3])


def test_glvq_reaches_tensorboard_and_the_live_plot(table, tmp_path):
    matplotlib.use("agg")
    live, model = tfsom.LivePlot(interval=100), tfsom.GLVQ(relevance="matrix")
    model.fit(*table, epochs=3, callbacks=[tfsom.TensorBoard(tmp_path), live], verbose=0)
    events = read_events(tmp_path)
    pictures = {tag for plugin, tag in events if plugin == "images"}
    assert pictures == {"decision_regions", "learning_curves", "relevances"}
    assert ("histograms", "layer/prototypes/histogram") in events
    accuracy = live.figure.axes[1].lines[0].get_ydata()
    assert list(accuracy) == model.history.history["accuracy"]


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 40), (4, 5)])
def test_the_overview_draws_any_grid_and_any_text(table, m, n, topology):
    x, y = table[0].mask(table[0] > 8), table[1]
    som = fitted(x, m, n, topology=topology, standardize=True)
    som.label_units(x, y)
    som.cluster_units()
    figure = plots.overview(som, x)
    FigureCanvasAgg(figure).draw()
    assert [panel.get_title() for panel in figure.axes[-1].child_axes] == [r"\$a^\$", "b", "c"]


def test_hexagons_tile_the_plane_and_borders_lie_on_their_sides(x, ax):
    som = fitted(x, 3, 3, topology="hexagonal")
    som.unit_clusters = np.arange(9) == 4
    hexagons, borders = plots.cluster_map(som, ax=ax).collections

    def corners(points):
        return {tuple(point) for point in np.round(points, 9).reshape(-1, 2)}

    own = [corners(path.vertices) for path in hexagons.get_paths()]
    assert [len(own[4] & other) for other in own] == [0, 2, 2, 2, 6, 2, 0, 2, 2]
    assert len(borders.get_segments()) == 6
    assert corners(borders.get_segments()) == own[4]


def test_tiles_show_each_unit_in_its_place(ax):
    som = with_weights(np.arange(24).reshape(6, 4), 2, 3, topology="hexagonal")
    picture = plots.codebook_tiles(som, (2, 2), ax=ax).images[0].get_array()
    np.testing.assert_allclose(23 * picture[3:5, 9:13:2], [[16, 17], [18, 19]])
    with pytest.raises(ValueError, match="no image"):
        plots.codebook_tiles(som, (3, 3), ax=ax)


def test_an_extreme_unit_does_not_wash_out_the_colors(som, ax):
    values = np.r_[np.linspace(1, 2, 19), 1e6]
    image = plots.unit_values(som, values, ax=ax).images[0]
    assert image.get_clim() == (1, 2)
    assert image.colorbar.extend == "max"


def test_signed_values_are_centred_and_limits_can_be_given(som):
    values, axes = np.linspace(-1, 3, 20), Figure().subplots(1, 2)
    assert plots.unit_values(som, values, ax=axes[0]).images[0].get_clim() == (-3, 3)
    image = plots.unit_values(som, values, cmap="magma", vmin=0, vmax=9, ax=axes[1]).images[0]
    assert (image.get_cmap().name, image.get_clim()) == ("magma", (0, 9))


def test_many_clusters_have_their_names_on_them(x, ax):
    som = fitted(x, 5, 5)
    som.unit_clusters = [f"${number}^$" for number in range(25)]
    texts = plots.cluster_map(som, ax=ax).texts
    ax.figure.canvas.draw()
    assert {text.get_position(): text.get_text() for text in texts}[2, 1] == r"\$7^\$"
    assert len(texts) == 25


def test_legends_and_color_bars_stay_clear_of_their_neighbors(table):
    som, figure = fitted(table[0]), FigureCanvasAgg(Figure(figsize=(11, 3))).figure
    som.label_units(table[0], np.char.add(table[1], " with a rather long name"))
    axes = figure.subplots(1, 3)
    (
        plots.label_map(som, ax=axes[0]),
        plots.u_matrix(som, ax=axes[1]),
        plots.hits(som, table[0], ax=axes[2]),
    )
    figure.canvas.draw()
    boxes = [own.get_tightbbox() for own in axes]
    assert boxes[0].x1 < boxes[1].x0
    assert boxes[1].x1 < boxes[2].x0


def test_cells_between_units_show_their_distance(ax):
    som = with_weights([[0], [1], [5]], 1, 3)
    cells = plots.u_matrix(som, between=True, ax=ax).collections[0]
    assert cells.get_array().tolist() == [1, 1, 2.5, 4, 4]


def test_each_curve_has_its_own_scale(som, ax):
    plots.learning_curves(som.history, "radius", "topographic_error", ax=ax)
    for own, name in zip(ax.figure.axes, ["radius", "topographic_error"], strict=True):
        assert own.get_ylabel() == name
        assert list(own.lines[0].get_ydata()) == som.history.history[name]


def test_the_new_pictures_keep_users_text(table):
    som, axes = (
        fitted(table[0]),
        FigureCanvasAgg(Figure(figsize=(12, 8))).figure.subplots(2, 3).ravel(),
    )
    som.cluster_units(3), som.label_units(*table)
    som.cluster_names = [r"$\bad$", "_low", "z"]
    plots.spanning_tree(som, table[0], ax=axes[0]), plots.spanning_tree(som, *table, ax=axes[1])
    plots.scatter(som, table[0], "$a^$", ax=axes[2]), plots.scatter(som, *table, ax=axes[3])
    plots.cluster_heatmap(som, table[0], ax=axes[4]), plots.unit_text(som, ax=axes[5])
    axes[0].figure.canvas.draw()
    assert [text.get_text() for text in axes[1].get_legend().texts] == [r"\$\bad\$", "_low", "z"]
