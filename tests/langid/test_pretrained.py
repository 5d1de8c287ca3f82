import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.langid.sentences import BY_LANGUAGE, OTHERS, UNSEEN, X, Y
from tfsom.langid.pretrained import archive

SENTENCES = UNSEEN | OTHERS
TEXTS = list(SENTENCES.values())


@pytest.fixture(scope="module")
def langid():
    return tfsom.LanguageIdentifier.pretrained()


def test_a_hundred_languages_in_ten_megabytes(langid):
    assert len(langid.languages) == 100
    assert archive.PATH.stat().st_size <= 10**7
    assert list(langid.predict(TEXTS)) == list(SENTENCES)
    assert langid.predict_proba(TEXTS).max(axis=1).min() > 0.8
    assert langid.score(X, Y) == 1


def test_no_evidence_is_undetermined(langid):
    texts = ["", " ", "123", "https://example.org/a", "anna@example.org", "😀🎉", None, np.nan]
    texts.append("ᚠᚢᚦᚨᚱᚲ ᚷᚹᚺ ᚾᛁᛃ")
    assert set(langid.predict(texts)) == {"und"}
    assert not langid.predict_proba(texts).any()
    column = pd.Series([None, UNSEEN["it"]], dtype="string")
    assert list(langid.predict(column)) == list(langid.predict(column.to_frame())) == ["und", "it"]


def full_width(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        lambda text: text.replace(" ", "\r\n"),
        lambda text: unicodedata.normalize("NFD", text),
        full_width,
        lambda text: f"🎉 {text} https://example.org/the/english/page",
    ],
)
def test_the_form_of_a_text_changes_nothing(langid, change):
    changed = list(map(change, TEXTS))
    assert list(langid.predict(changed)) == list(SENTENCES)
    # The Turkish dotless i has no capital of its own.
    same = np.array(list(SENTENCES)) != "tr"
    assert_allclose(
        langid.predict_proba(changed)[same], langid.predict_proba(TEXTS)[same], atol=1e-5
    )


def test_little_evidence_gives_low_confidence(langid):
    assert langid.predict_proba([*"aeiostxn", "de la", "hotel taxi"]).max() < 0.6


def test_a_restriction(langid):
    restricted = tfsom.LanguageIdentifier.pretrained(languages=["nl", "it"])
    texts = list(UNSEEN.values())
    assert list(restricted.predict(texts)) == ["und", "nl", "it"]
    assert restricted.predict("This is a test of the system") == "und"
    assert_allclose(restricted.predict_proba(texts), [[0, 0], [1, 0], [0, 1]], atol=0.05)
    assert_array_equal(
        langid.predict_proba(texts, languages=["nl", "it"]), restricted.predict_proba(texts)
    )
    assert_array_equal(restricted.confusion_matrix(texts, list(UNSEEN)), np.eye(3))
    with pytest.raises(ValueError, match=r"does not know \['xx'\]"):
        tfsom.LanguageIdentifier.pretrained(["en", "xx"])


def test_top_k(langid):
    texts = ["hotel", "", *TEXTS]
    codes, probabilities = langid.top_k(texts, 4)
    assert_array_equal(codes[:, 0], langid.predict(texts))
    assert (np.diff(probabilities) <= 0).all()
    assert_allclose(probabilities[2:, 0], langid.predict_proba(TEXTS).max(axis=1))


def test_a_huge_text(langid):
    assert langid.predict(" ".join(BY_LANGUAGE["en"]) * 14_000) == "en"


def test_an_answer_does_not_depend_on_the_batch(langid, rng):
    noise = ["".join(rng.choice(list("abcdefghi "), 200)) for _ in range(600)]
    many = langid.predict_proba([*TEXTS, *noise, *TEXTS])
    alone = [langid.predict_proba(text) for text in TEXTS]
    assert_allclose(many[: len(TEXTS)], alone, atol=1e-5)
    assert_allclose(many[-len(TEXTS) :], alone, atol=1e-5)


def test_inside_a_pipeline(langid):
    lines = tf.data.Dataset.from_tensor_slices([b"\xff\xfe", b"\xc3 " + X[0].encode(), *TEXTS])
    expected = ["und", "en", *SENTENCES]
    assert list(langid.predict(lines)) == expected
    mapped = lines.batch(7).map(langid).unbatch()
    assert [row["label"].decode() for row in mapped.as_numpy_iterator()] == expected
    dutch = lines.filter(lambda text: langid(text)["label"] == "nl")
    assert [text.decode() for text in dutch.as_numpy_iterator()] == [UNSEEN["nl"]]


def test_a_language_of_ones_own(langid, tmp_path):
    cipher = str.maketrans("aeioutnrs", "uoaieksln")
    invented = [text.lower().translate(cipher) for text in [*BY_LANGUAGE["it"], UNSEEN["it"]]]
    langid.with_languages(invented[:-1], ["qaa"] * 12, epochs=1, verbose=0).save(
        tmp_path / "new.keras"
    )
    new = tfsom.load(tmp_path / "new.keras")
    assert list(new.predict([invented[-1], *TEXTS])) == ["qaa", *SENTENCES]
    words = np.array(" ".join(X).split())
    before, after = (model.predict(words) for model in (langid, new))
    assert np.mean(before == after) > 0.95
    assert len(langid.languages) == 100
