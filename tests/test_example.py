"""Each script must do what it is there to show."""

import pathlib
import re
import runpy

import matplotlib.image
import numpy as np
import pytest
import scipy.ndimage
from sklearn.datasets import load_digits, load_sample_image

import tfsom
from tests.helpers import ROOT, run_python


@pytest.fixture
def run(request, tmp_path, monkeypatch, capsys):
    """Runs the script that the test is named after, in an empty folder, and gives its output."""
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    script = ROOT / "examples" / f"{request.node.name.removeprefix('test_')}.py"

    def run_script(*arguments):
        monkeypatch.setattr("sys.argv", [script.name, *arguments])
        variables = runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out, variables

    return run_script


def number_after(words, printed):
    return float(re.search(re.escape(words) + r"\s*([\d.]*\d)", printed)[1])


def assert_is_a_picture(path):
    pixels = matplotlib.image.imread(path)[..., :3]
    assert min(pixels.shape[:2]) > 200
    # Empty axes are nearly all background.
    assert np.mean((pixels != pixels[0, 0]).any(axis=2)) > 0.15


def test_no_script_is_missed():
    scripts = {f"test_{script.stem}" for script in ROOT.glob("examples/*.py")}
    assert scripts - set(globals()) == set()


def test_the_example_on_two_towers_shows_three_clusters(tmp_path):
    printed = run_python("example.py", "--towers", "2", "--output", tmp_path)
    assert number_after("Towers:", printed) == 2
    assert printed.endswith(f"Map tab, or open {tmp_path / 'map.html'}\n")
    assert "holds some rows" in (tmp_path / "map.html").read_text(encoding="utf-8")
    assert "CPU:1" in printed or "GPU:1" in printed
    assert 0.3 < number_after("Quantization error:", printed) < 0.5
    assert 0 < number_after("Topographic error:", printed) < 0.25
    assert str(tmp_path / "u_matrix.png") in printed
    assert_is_a_picture(tmp_path / "u_matrix.png")
    assert list((tmp_path / "logs").glob("*/events.*"))
    u_matrix = tfsom.load(tmp_path / "som.keras").u_matrix()
    assert scipy.ndimage.label(u_matrix < 2 * np.median(u_matrix))[1] == 3


def test_classify_iris(run):
    printed, variables = run()
    assert number_after("new flowers:", printed) > 92
    glvq = variables["glvq"]
    assert glvq.features.names[glvq.relevances.diagonal().argmax()].startswith("petal")
    assert_is_a_picture("iris.png")


def test_compress_a_photograph(run):
    printed, _ = run()
    photograph, file = load_sample_image("flower.jpg"), pathlib.Path("flower.tsom").read_bytes()
    bits = 8 * len(file) / photograph[:, :, 0].size
    error = np.mean((tfsom.codec.decompress(file) - photograph.astype(float)) ** 2)
    decibels = 10 * np.log10(255**2 / error)
    assert bits < 0.65
    assert decibels > 30
    assert f"{bits:.2f} bits a pixel, {decibels:.1f} dB" in printed
    assert_is_a_picture("compression.jpg")


def test_draw_activity(run):
    _, variables = run()
    panels = np.array([ax.images[0].get_array() for ax in variables["figure"].axes[:4]])
    peaks = panels.reshape(4, -1).argmax(axis=1)
    assert set(peaks) == set(variables["som"].predict(variables["x"][:1]))
    # From left to right, the spot around that unit shrinks.
    assert (panels[1:].sum(axis=(1, 2)) < 0.7 * panels[:-1].sum(axis=(1, 2))).all()
    assert_is_a_picture("activity.png")


def test_explore_a_table_with_gaps(run):
    printed, _ = run()
    proline = sorted(map(float, re.findall(r"^\d .* (\S+)$", printed, re.MULTILINE)))
    # The medians of the three growers' wines.
    assert proline == pytest.approx([495, 627.5, 1095], rel=0.15)
    # Each column's mean would be off by 0.8.
    assert 0.3 < number_after("off by", printed) < 0.68
    assert_is_a_picture("overview.png")


def test_filter_by_language(run):
    assert run()[0].splitlines() == [
        "De trein naar het noorden vertrekt over tien minuten.",
        "Vergeet je paraplu niet, want het gaat regenen.",
    ]


def test_find_anomalies(run):
    printed, _ = run()
    assert 1 <= number_after("ordinary:", printed) <= 5
    assert number_after("on their side:", printed) >= 95
    assert tfsom.load("digits.keras").predict_anomalies(16 - load_digits().data).all()
    assert_is_a_picture("anomalies.png")


def test_fit_elm_head(run):
    printed, _ = run()
    assert number_after("all ten digits:", printed) > 97
    assert 0.01 < number_after("C =", printed) < 100


def test_separate_moons(run):
    printed, _ = run()
    # A straight border gets 87%.
    assert number_after("new points:", printed) > 94
    assert_is_a_picture("moons.png")


def test_train_classic_language_network(run):
    printed, variables = run()
    errors, *answers = printed.splitlines()
    first, *_, last = map(float, errors.split(":")[1].split())
    assert last < 0.1 * first
    assert [line.split()[0] for line in answers] == ["en", "nl", "it"]

    # With the folders' names swapped, the answers show that it learned from them.
    for text, code in variables["LINES"].items():
        folder = pathlib.Path("corpus", {"en": "it", "it": "en"}.get(code, code))
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lines.txt").open("a", encoding="utf-8") as file:
            print(text, file=file)
    assert [line.split()[0] for line in run("corpus")[0].splitlines()[1:]] == ["it", "nl", "en"]


def test_train_prototype_head(run):
    assert number_after("new digits:", run()[0]) > 94
