import itertools
import unicodedata

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tfsom
from tests.langid.sentences import OTHERS, X, Y
from tfsom.core import graphs
from tfsom.langid.text import compiling, ngrams, words


@graphs.traced
def _split(texts):
    found, owners = words.split(texts)
    return found.strings(), owners, found.keys


def split(*texts):
    strings, owners, _ = _split(tf.constant(texts, tf.string))
    return [[w.decode() for w in strings.numpy()[owners.numpy() == i]] for i in range(len(texts))]


LETTERS = st.characters(categories=["Lu", "Ll"], max_codepoint=0x52F)


@given(st.lists(st.text(LETTERS | st.sampled_from(" \n\t1-!😀")), max_size=4))
def test_words_equal_those_of_pythons_own_folding(texts):
    def reference(text):
        folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
        runs = itertools.groupby(folded, lambda c: unicodedata.category(c)[0] in "LM" and c != "ʼ")
        return ["".join(run) for is_word, run in runs if is_word]

    assert split(*texts) == list(map(reference, texts))


@given(st.lists(st.text("abc", min_size=1, max_size=5), min_size=1, max_size=600))
def test_words_have_equal_keys_just_if_they_are_equal(texts):
    keys = _split(tf.constant(texts * 3))[2].numpy()
    assert len(set(zip(texts * 3, keys, strict=True))) == len(set(keys)) == len(set(texts))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ＦＵＬＬ ﬁne Straße", "full fine strasse"),
        ("\ufeffsoft\xadhyphen", "softhyphen"),
        ("❤️ ℹ️ ™ 1️⃣ 👨‍👩‍👧", ""),
        (b"ab\xff\xfecd\xe2\x82", "ab cd"),
    ],
)
def test_awkward_text(text, expected):
    assert split(text) == [expected.split()]


def test_each_distinct_ngram_has_one_row():
    texts = ["banana", "ban", "a"]
    grams = ngrams.grams(words.split(tf.constant(texts))[0], 5, 2**24)
    padded = [f" {word} " for word in texts]
    spelled = [w[i : i + n] for n in range(1, 6) for w in padded for i in range(len(w) - n + 1)]
    spelled = [gram for gram in spelled if gram != " "]
    rows = [row for row in np.ravel(grams.of_letters) if row != 2**24 - 1]
    assert len(set(zip(spelled, rows, strict=True))) == len(set(rows)) == len(set(spelled))


def test_the_compiled_sum_and_the_gradient_equal_plain_tensorflow(rng):
    found = words.split(tf.constant([*X, *OTHERS.values()] * 10))[0]
    grams, table = ngrams.grams(found, 5, 999), tf.constant(rng.normal(size=(999, 3)), tf.float32)
    assert len(grams.owners) > compiling.LEAST_VALUES
    with tf.GradientTape() as tape:
        tape.watch(table)
        embedded = grams.embed(table)
    assert_allclose(ngrams.grams(found, 5, 999, True).embed(table, True), embedded, atol=1e-5)
    expected = tf.convert_to_tensor(tape.gradient(embedded, table, embedded))
    assert_allclose(grams.gradient(embedded, 999), expected, rtol=1e-3, atol=0.01)


@keras.saving.register_keras_serializable("tests")
def contains_ij(words):
    return tf.strings.regex_full_match(words, ".*ij.*")


def test_a_callback_scores_the_share_of_words():
    layer = tfsom.LanguageFeatures(ngrams=0, callbacks=[contains_ij, tf.strings.length])
    assert_allclose(layer(tf.constant(["Wij zijn er nu", ""])), [[0.5, 2.75], [0, 0]])


def test_the_layer_in_a_stock_model(tmp_path):
    layer = tfsom.LanguageFeatures(buckets=4096, dimensions=4, callbacks=[contains_ij])
    model = keras.Sequential(
        [keras.Input((), dtype="string"), layer, keras.layers.Dense(3, "softmax")]
    )
    model.compile(keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy")
    x, y = tf.constant(X), np.unique(Y, return_inverse=True)[1]
    model.fit(x, y, epochs=10, verbose=0)
    model.save(tmp_path / "stock.keras")
    assert np.mean(np.argmax(keras.models.load_model(tmp_path / "stock.keras")(x), 1) == y) > 0.9
