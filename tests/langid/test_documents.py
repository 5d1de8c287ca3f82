"""The shipped model on pages, long and mixed texts, and garbage."""

import html
import itertools
import string

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.helpers import ROOT
from tests.langid.sentences import BY_LANGUAGE, CHINESE, OTHERS, SERBIAN, UNSEEN, YIDDISH, X, Y
from tfsom.langid import segmentation, spans
from tfsom.langid.pretrained import spellings
from tfsom.langid.scoring import Pieces
from tfsom.langid.text import prose

SENTENCES = UNSEEN | OTHERS
FOREIGN = {code: text for code, text in SENTENCES.items() if code != "en"}
ENGLISH = " ".join(BY_LANGUAGE["en"]) + " "
STYLE = "body { margin: 0 auto; font-family: sans-serif; background: white }\n" * 300
WRAPPERS = {
    "snippet": '<div class="main content"><span style="color:red">{}</span></div>'.format,
    "page": lambda text: f"<html><head><style>{STYLE}</style></head><p>{text}</p></html>",
    "entities": lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
    "placeholders": "{} <strong>%(username)s</strong>, {{number_of_files}}.".format,
    "handles": "@night_owl_42 @the_daily_news {}".format,
    "markdown": "# {}\n\n```sh\nmake install and then restart the server\n```\n`the end`".format,
}


@pytest.fixture(scope="module")
def langid():
    return tfsom.LanguageIdentifier.pretrained()


def repeated(text, characters):
    return f"{text} " * (characters // (len(text) + 1) + 1)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_markup_changes_nothing(langid, wrapper):
    texts = [*SENTENCES.values(), "merci beaucoup", "Поезд сегодня опаздывает"]
    wrapped = list(map(WRAPPERS[wrapper], texts))
    assert list(langid.predict(wrapped)) == [*SENTENCES, "fr", "ru"]
    assert_allclose(langid.predict_proba(wrapped), langid.predict_proba(texts), atol=1e-5)


@pytest.mark.parametrize("layout", ["english first", "english last", "in turn"])
def test_a_long_mixed_text_gets_its_main_language(langid, layout):
    def mix(own):
        if layout == "in turn":
            return (repeated(own, 1900) + ENGLISH) * 15
        parts = repeated(ENGLISH, 11_000), repeated(own, 30_000)
        return "".join(parts if layout == "english first" else parts[::-1])

    texts = list(map(mix, FOREIGN.values()))
    assert list(langid.predict(texts)) == list(FOREIGN)
    assert langid.predict_proba(texts).max(axis=1).min() > 0.8
    assert [list(own) for own in langid.shares(texts)] == [[code, "en"] for code in FOREIGN]


@pytest.mark.parametrize("characters", [150, 2000, 10**6])
def test_shares_are_those_of_the_letters(langid, characters):
    parts = repeated(OTHERS["pl"], characters * 7 // 10), repeated(X[0], characters * 3 // 10)
    letters = np.array([sum(map(str.isalpha, part)) for part in parts])
    found = langid.shares("".join(parts))
    assert langid.predict("".join(parts)) == "pl"
    assert list(found) == ["pl", "en"]
    assert_allclose(list(found.values()), letters / letters.sum(), atol=0.03)


def test_an_even_mix_is_unsure_between_its_two_languages(langid):
    codes, probabilities = langid.top_k(repeated(OTHERS["ru"], 600) + repeated(X[0], 600), 2)
    assert set(codes) == {"ru", "en"}
    assert 0.25 < probabilities[1] <= probabilities[0] < 0.75


def test_chance_does_not_divide_a_text_among_close_languages():
    logits = tf.constant([[0.15, 0, -9], [0, 0.15, -9], [-9, -9, 0]])
    amounts, places = tf.constant([[1.0, 5, 0, 0]] * 3), np.repeat([0, 1, 2], [200, 200, 250])
    zeros, letters = tf.zeros(len(places), tf.int32), tf.constant([0, ord("a"), 0])
    pieces = Pieces(logits, amounts, tf.constant(places, tf.int32), zeros, letters, zeros + 1)
    assert_array_equal(segmentation.parts(pieces, 1).scores.weight, [400, 250])


def test_what_is_in_no_chosen_language_has_a_share_too(langid):
    text = repeated(OTHERS["de"], 500) + repeated("ᚠᚢᚦᚨᚱᚲ ᚷᚹᚺ ᚾᛁᛃ", 150)
    assert langid.predict(text) == "de"
    assert list(langid.shares(text)) == ["de", "und"]
    assert list(langid.shares(ENGLISH + OTHERS["ru"], languages=["ru"])) == ["und", "ru"]
    assert langid.shares(["", None, "12"]) == [{"und": 1}] * 3


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("The sign on the door said ありがとうございます", "en"),
        ("Meine Freundin schreibt mir jeden Morgen おはよう", "de"),
        ("我最喜欢的歌是 ハルノヒカリ", "zh"),
        ("我在用 Microsoft Office 写报告", "zh"),
        ("Откройте Microsoft Visual Studio Code ещё раз", "ru"),
        ("iPhoneを買いました", "ja"),
        ("Google Play Store ใช้งานไม่ได้ตั้งแต่เมื่อวาน", "th"),
        ("We ordered ผัดไทย and some green tea for lunch", "en"),
        ("ใส่รหัสผ่านใหม่สำหรับผู้ใช้ <strong>%(username)s</strong>.", "th"),
        ("の", "ja"),
    ],
)
def test_scripts_weigh_alike(langid, text, code):
    assert langid.predict(text) == code


def test_both_ways_to_write_chinese_and_serbian(langid):
    assert set(langid.predict(CHINESE)) == {"zh"}
    assert set(langid.predict(["東京都の天気", "国際連合安全保障理事会の決議"])) == {"ja"}
    latin = spellings.serbian_in_latin(SERBIAN)
    assert latin == "Deca su celo leto provela na reci, a vreme je bilo lepo."
    assert list(langid.predict([SERBIAN, latin], languages=["sr", "en"])) == ["sr", "sr"]
    assert langid.predict(latin) == "sr"


def wrong_share(langid, texts, codes="und"):
    known = langid.predict_proba(texts)
    return np.mean((known.max(axis=1) > 0.5) & (langid.languages[known.argmax(axis=1)] != codes))


def test_mojibake_seldom_gets_a_wrong_language(langid):
    shares = [
        wrong_share(langid, [t.encode().decode(own, "replace") for t in OTHERS.values()], [*OTHERS])
        for own in ("latin-1", "cp1252", "cp1251", "mac-roman", "cp437", "gbk", "sjis")
    ]
    assert shares[:2] == [0, 0]
    assert np.mean(shares) <= 0.05


def test_cyrillic_in_any_wrong_encoding_is_undetermined(langid):
    pairs = [
        ("utf-8", "latin-1"),
        ("cp1251", "latin-1"),
        ("cp1251", "koi8-r"),
        ("koi8-r", "cp1251"),
    ]
    texts = ["Привет, как у тебя дела сегодня".encode(a).decode(b) for a, b in pairs]
    assert set(langid.predict(texts)) == {"und"}


@pytest.mark.parametrize(
    "alphabet",
    [string.ascii_lowercase, "sdfghjkl", *(range(a, a + 24) for a in (0x430, 0x3B1, 0x5D0, 0xE01))],
    ids=["latin", "home row", "cyrillic", "greek", "hebrew", "thai"],
)
@pytest.mark.parametrize(("count", "length"), [(1, 18), (6, 5)])
def test_random_letters_get_no_language(langid, rng, alphabet, count, length):
    letters = [own if isinstance(own, str) else chr(own) for own in alphabet]
    texts = [" ".join(map("".join, own)) for own in rng.choice(letters, (200, count, length))]
    assert wrong_share(langid, [*texts, "sdkfjhsdkjfhskdjfh"]) <= 0.05


def test_another_language_in_a_script_of_one_is_undetermined_until_it_is_added(langid):
    assert langid.predict(" ".join(YIDDISH)) == "und"
    assert langid.predict("מחר ניסע לכפר לבקר את סבתא שלנו.") == "he"
    grown = langid.with_languages(YIDDISH[:-1], ["yi"] * (len(YIDDISH) - 1), epochs=1, verbose=0)
    assert grown.predict(YIDDISH[-1]) == "yi"
    assert grown.predict_proba("sdkfjhsdkjfhskdjfh").max() < 0.5


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(list(SENTENCES)), min_size=1, max_size=14),
    st.sampled_from(["{} ", "{}\n", "<p class='the text'>{}</p>\n"]),
)
def test_spans_find_joined_sentences(langid, codes, form):
    runs = [(code, len(list(run))) for code, run in itertools.groupby(codes)]
    text = "".join(form.format(SENTENCES[code]) for code in codes)
    found = langid.spans(text)
    assert [span.language for span in found] == [code for code, _ in runs]
    assert "".join(text[start:end] for start, end, _ in found) == text
    for (start, end, code), (_, count) in zip(found, runs, strict=True):
        assert text[start:end].count(SENTENCES[code]) == count


def test_spans_count_characters_or_bytes(langid):
    first = "😀 Gr&uuml;&szlig;e aus der sch&ouml;nen Stadt am Rhein, \x01 wo wir wohnen! "
    second = f"«{OTHERS['ru']}»"
    text = f"\ud800{first}{second}"
    assert langid.spans(text) == [(0, len(first) + 1, "de"), (len(first) + 1, len(text), "ru")]
    data = b"\xff\xe2\x82" + (first + second).encode()
    assert data[langid.spans(data)[1].start :].decode() == second
    assert [span.language for span in langid.spans(text, languages=["ru"])] == ["und", "ru"]
    assert langid.spans("") == []
    assert langid.spans("<br> 12") == [(0, 7, "und")]


def test_spans_read_all_of_a_long_text(langid, monkeypatch):
    monkeypatch.setattr(spans, "BLOCK_BYTES", (0, 5000))
    before = repeated(ENGLISH, 40_000)
    text = f"{before}{OTHERS['de']} {before}"
    edges = 0, len(before), len(text) - len(before), len(text)
    assert langid.spans(text) == list(zip(edges, edges[1:], ["en", "de", "en"], strict=False))


def test_spans_cut_a_text_without_spaces_between_characters(langid, monkeypatch):
    monkeypatch.setattr(spans, "BLOCK_BYTES", (0, 451))
    text = OTHERS["zh"] * 10 + OTHERS["th"] * 10
    assert langid.spans(text) == [(0, 140, "zh"), (140, len(text), "th")]


def test_spans_refuse_what_they_cannot_read(langid):
    with pytest.raises(tfsom.DataError, match=r"one string\. Received: list"):
        langid.spans(["a", "b"])
    with pytest.raises(tfsom.DataError, match="16,777,216 bytes at most"):
        langid.spans("a" * (prose.MOST_DOCUMENT_BYTES + 1))


def test_the_best_path_is_the_best_of_all(rng):
    emissions, costs = rng.normal(size=(6, 20, 3)), rng.uniform(0, 2, (6, 20))
    rows = np.arange(120, dtype=np.int32).reshape(6, 20)
    inputs = np.float32(emissions.reshape(-1, 3)), rows, np.float32(costs)
    paths = np.array(list(itertools.product(range(3), repeat=6)))
    scores = emissions[np.arange(6), :, paths].sum(axis=1) - (np.diff(paths) != 0) @ costs[1:]
    found = tf.function(segmentation.viterbi, autograph=False)(*map(tf.constant, inputs))
    assert_array_equal(found, paths[scores.argmax(axis=0)].T)


def test_every_interface_gives_the_same_answers(langid, tmp_path):
    texts = [wrap(OTHERS["de"]) for wrap in WRAPPERS.values()]
    texts += [repeated(ENGLISH, 11_000) + repeated(OTHERS["pl"], 30_000), "sdkfjhsdkjfhskdjfh", ""]
    texts += [OTHERS["ru"].encode().decode("latin-1"), X[0] + OTHERS["th"] * 3, *X]
    texts *= 8
    expected, shares = langid.predict_proba(texts), langid.shares(texts)
    assert_allclose([langid.predict_proba(text) for text in texts[:12]], expected[:12], atol=1e-5)
    dataset = tf.data.Dataset.from_tensor_slices(texts).batch(100)
    mapped = list(dataset.map(lambda batch: langid(batch, shares=True)).unbatch())
    assert_allclose([row["probabilities"] for row in mapped], expected, atol=1e-5)
    in_columns = [[own.get(code, 0) for code in langid.languages] for own in shares]
    assert_allclose([row["shares"] for row in mapped], in_columns, atol=1e-5)
    langid.export(tmp_path / "served", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "served")
    served = loaded.serve(tf.constant(texts))
    assert_allclose(served["probabilities"], expected, atol=1e-5)
    assert_array_equal(served["label"].numpy().astype(str), langid.predict(texts))


def test_a_released_model_file_gets_the_new_handling():
    old = tfsom.load(ROOT / "tests" / "format-1" / "langid.keras")
    dutch = " ".join(BY_LANGUAGE["nl"])
    texts = [WRAPPERS["page"](dutch), repeated(ENGLISH, 11_000) + repeated(dutch, 30_000)]
    assert list(old.predict([*texts, OTHERS["ru"].encode().decode("latin-1")])) == [
        "nl",
        "nl",
        "und",
    ]
    assert list(old.shares(texts[1]))[:2] == ["nl", "en"]


def test_training_reads_only_prose():
    models = [tfsom.LanguageIdentifier(tfsom.LanguageFeatures(buckets=512), seed=0) for _ in "ab"]
    for model, texts in zip(models, (X, list(map(WRAPPERS["page"], X))), strict=True):
        model.fit(texts, Y, epochs=1, validation_data=(texts, Y), verbose=0)
    assert_allclose(*(model.predict_proba(X) for model in models), atol=1e-5)
