import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine

import tfsom
from tests.helpers import run_python
from tests.langid.sentences import BY_LANGUAGE, OTHERS, UNSEEN, X, Y
from tests.langid.test_features import contains_ij
from tests.test_summaries import read_events
from tfsom.langid import build
from tfsom.langid.pretrained import archive
from tfsom.langid.text import folders
from tfsom.langid.training import vocabulary

TESTS = list(UNSEEN.values())


def trained(*data, features=None, epochs=2, fit=None, **options):
    features = features or tfsom.LanguageFeatures(buckets=4096, dimensions=8)
    model = tfsom.LanguageIdentifier(features, **{"seed": 0} | options)
    model.fit(*data, epochs=epochs, verbose=0, **fit or {})
    return model


@pytest.fixture(scope="module")
def model():
    return trained(X, Y)


def write_corpus(folder, encoding="utf-8", newline="\n"):
    for code, lines in BY_LANGUAGE.items():
        (folder / code).mkdir(parents=True)
        (folder / code / "a.txt").write_bytes(newline.join(lines).encode(encoding))
    return folder


def test_a_small_corpus_is_learned(model):
    assert list(model.predict(TESTS)) == list(UNSEEN)
    assert set(model.history.history) == {"loss", "accuracy", "val_loss", "val_accuracy"}
    assert list(model.predict([OTHERS["ru"], OTHERS["ru"] + " the end"])) == ["und", "und"]


@pytest.mark.parametrize("kind", ["series", "dataset", "batches", "folder", "messy folder"])
def test_every_kind_of_input_gives_the_same_model(model, kind, tmp_path):
    data = pd.Series(X), pd.Series(Y, dtype="category")
    if kind in ("dataset", "batches"):
        dataset = tf.data.Dataset.from_tensor_slices((X, Y))
        data = [dataset.batch(5) if kind == "batches" else dataset]
    elif kind == "folder":
        data = [write_corpus(tmp_path)]
    elif kind == "messy folder":
        data = [str(write_corpus(tmp_path, "utf-8-sig", "\r\n \r\n"))]
        (tmp_path / "__MACOSX").mkdir()
        for stray in (".DS_Store", "README", "en/.DS_Store", "nl/._a.txt", "it/Thumbs.db"):
            (tmp_path / stray).write_bytes(b"\0\xff")
    assert_allclose(trained(*data).predict_proba(TESTS), model.predict_proba(TESTS), atol=1e-6)


def test_a_mapping_names_the_folders(tmp_path):
    model = trained(write_corpus(tmp_path), {"en": "eng", "it": "ita"}, epochs=1)
    assert list(model.languages) == ["eng", "ita"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("déjà vu".encode("cp1252"), r"fr.b\.txt is not UTF-8"),
        ("hello".encode("utf-16-le"), r"fr.b\.txt is not UTF-8"),
        (b"\r\n\n", "'fr' has no text"),
        (b"123", "'fr' has no words"),
    ],
)
def test_a_bad_folder_is_named(tmp_path, content, message):
    (write_corpus(tmp_path) / "fr").mkdir()
    (tmp_path / "fr" / "b.txt").write_bytes(content)
    with pytest.raises(tfsom.DataError, match=message):
        trained(tmp_path)


def test_unequal_languages_are_read_in_turn_and_drawn_alike(tmp_path, rng):
    (write_corpus(tmp_path) / "en" / "b.txt").write_text("\n".join(BY_LANGUAGE["en"] * 100))
    batches = list(folders.in_turn(folders.find(tmp_path)))
    assert [batch.y[0] for batch in batches] == ["en", "it", "nl", "en"]
    sampler = vocabulary.PieceSampler(vocabulary.gather(batches, True, False).values(), np.ones(3))
    assert_allclose(np.sum(sampler.table.targets(sampler.draw(3000, rng)), axis=0), 1000, atol=3)


def test_a_shared_word_comes_with_each_languages_chance():
    first, second = vocabulary.Language(), vocabulary.Language()
    first.counts, second.counts = {b"de": 7, b"het": 7, b"een": 7}, {b"de": 2}
    sampler = vocabulary.PieceSampler([first, second], np.ones(2))
    assert sampler.table.texts.numpy().tolist() == [b"de", b"het", b"een"]
    assert_allclose(
        sampler.table.targets(np.array([0, 2, 0])), [[0.25, 0.75], [1, 0], [0.25, 0.75]]
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X,), "needs labels"),
        ((X, ["en"] * 36), "two languages"),
        (([1.5, 2.5], ["a", "b"]), "must be strings"),
        ((X, np.where(Y == "it", "fr", Y)), "fixed its languages"),
        ((tf.data.Dataset.range(3),), "must hold strings"),
        ((tf.data.Dataset.from_tensor_slices((X, Y)).repeat(),), "endless"),
        (("no such folder",), "no folder"),
    ],
)
def test_bad_data_changes_nothing(model, data, message):
    before = model.predict_proba(TESTS)
    with pytest.raises(tfsom.DataError, match=message):
        model.fit(*data)
    assert_array_equal(model.predict_proba(TESTS), before)


def test_a_model_of_ones_own_tells_random_letters_in_each_script(rng):
    alphabets = {"en": "abcdefghijklmnopqrstuvwxyz", "ru": "абвгдежзиклмнопрстуфхцчшыя"}
    x = [*BY_LANGUAGE["en"] * 20, *[OTHERS["ru"]] * 240]
    model = trained(x, np.repeat(list(alphabets), 240), epochs=1)
    noise = ["".join(rng.choice(list(own), 30)) for own in alphabets.values()]
    assert list(model.predict([x[0], x[-1], *noise])) == ["en", "ru", "und", "und"]


def test_a_fit_ends_on_its_best_weights():
    seen = []
    model = tfsom.LanguageIdentifier(tfsom.LanguageFeatures(buckets=4096), seed=0)
    record = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(model.get_weights())
    )
    validation = TESTS, list(UNSEEN)
    losses = model.fit(X, Y, epochs=4, validation_data=validation, callbacks=[record], verbose=0)
    losses = losses.history["val_loss"]
    assert model.evaluate(*validation)[0] == pytest.approx(min(losses))
    model.set_weights(seen[np.argmax(losses)])
    assert model.evaluate(*validation)[0] == pytest.approx(max(losses))


def test_two_towers_equal_one(towers):
    options = {"epochs": 1, "fit": {"batch_size": 33}}
    with towers[2].scope():
        on_towers = trained(X, Y, **options)
    assert_allclose(
        on_towers.predict_proba(X), trained(X, Y, **options).predict_proba(X), atol=1e-3
    )


def test_callbacks_are_saved_by_name(tmp_path):
    features = tfsom.LanguageFeatures(buckets=512, callbacks=[contains_ij])
    model = trained(X, Y, features=features, epochs=1, languages=["nl", "en"])
    model.save(tmp_path / "model.keras")
    assert_array_equal(
        tfsom.load(tmp_path / "model.keras").predict_proba(X), model.predict_proba(X)
    )
    unnamed = tfsom.LanguageFeatures(ngrams=0, callbacks=[lambda words: words == "de"])
    with pytest.raises(ValueError, match="register_keras_serializable"):
        trained(X, Y, features=unnamed, epochs=0).save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="none is registered"):
        tfsom.LanguageFeatures(callbacks=["os.system"])


def test_the_export_needs_no_tfsom(model, tmp_path):
    model.export(tmp_path / "served", verbose=False)
    assert b"XlaMustCompile" not in (tmp_path / "served" / "saved_model.pb").read_bytes()
    script = f"""
import sys, tensorflow as tf
served = tf.saved_model.load("served")
labels = served.serve(tf.constant({[*TESTS, "42"]}))["label"]
print(*labels.numpy().astype(str), "tfsom" in sys.modules)
"""
    assert run_python("-c", script, cwd=tmp_path).split() == [*UNSEEN, "und", "False"]


def test_summaries(tmp_path):
    trained(X, Y, epochs=1, fit={"callbacks": [tfsom.TensorBoard(tmp_path)]})
    expected = {("scalars", "loss"), ("scalars", "accuracy"), ("images", "confusion_matrix")}
    assert expected < set(read_events(tmp_path))


def test_a_model_of_ones_own_grows_with_texts_of_its_languages():
    old = trained(X, np.where(Y == "en", "xx", Y), epochs=1)
    with pytest.raises(tfsom.DataError, match=r"Add some texts in \['xx'\]"):
        old.with_languages([OTHERS["ru"]], ["ru"])
    new = old.with_languages([OTHERS["ru"], *X[:12]], ["ru", *["xx"] * 12], epochs=1, verbose=0)
    assert list(new.predict(["мы поедем", *TESTS])) == ["ru", "xx", "nl", "it"]


def test_the_build_command_writes_a_model_that_loads(tmp_path, monkeypatch):
    write_corpus(tmp_path / "train")
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "nl.subtitles.txt").write_text("ik 50\nthe 9\nfiets 3\n")
    (tmp_path / "words" / "en.web.txt").write_text("the\nbicycle\n")
    monkeypatch.setattr(build, "BUCKETS", 4096)
    monkeypatch.setattr(archive, "PATH", tmp_path / "built.npz")
    build.build(tmp_path, archive.PATH, epochs=1)
    assert list(tfsom.LanguageIdentifier.pretrained().predict(TESTS)) == list(UNSEEN)
    assert b"hond" in archive.read_words()["nl"]


def test_the_network_alone_learns_exclusive_or():
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [False, True, True, False]
    network = tfsom.NetworkClassifier(5, activation="sigmoid", learning_rate=0.1, seed=0)
    network.fit(x, y, verbose=0)
    assert list(network.predict(x)) == y


def test_the_network_alone_on_towers_and_from_a_file(towers, tmp_path):
    x, y = load_wine(return_X_y=True)
    alone = tfsom.NetworkClassifier(8, seed=0)
    with towers[3].scope():
        shared = tfsom.NetworkClassifier(8, seed=0)
    for network in (alone, shared):
        network.fit(x[::2], y[::2], epochs=3, verbose=0)
    shared.save(tmp_path / "network.keras")
    assert_allclose(
        tfsom.load(tmp_path / "network.keras").predict_proba(x), alone.predict_proba(x), atol=1e-3
    )
    assert alone.score(x[1::2], y[1::2]) > 0.9
