"""What counts of a document, whatever the model."""

import html

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.langid.sentences import OTHERS, X
from tests.langid.test_features import split
from tfsom.langid.text import compiling, folding, markup, mojibake, samples, words
from tfsom.langid.text.prose import located, sampled, whole

DOCUMENTS = {
    '<div class="main content"><span style="color:red">eins zwei</span></div>': "eins zwei",
    "eins<br>zwei<BR/>drei<img src=a.png alt='the cat'>": "eins zwei drei",
    '<a href="#" title="more > less">eins</a><i data-tip="<b>bold</b>">': "eins",
    '<input type="checkbox" checked disabled> eins': "eins",
    "<?xml version='1.0'?><feed><entry><![CDATA[eins]]></entry></feed>": "eins",
    "<!DOCTYPE html><!-- the <b>old</b>\nmenu -->eins<!-- more -->zwei": "eins zwei",
    "<STYLE>p > a { color: red }</STYLE>eins<script>if (a<b) go('</p>')</script>": "eins",
    '<script src="a.js"></script>eins<script src="b.js"/>zwei': "eins zwei",
    "eins<svg><title>arrow</title></svg><noscript>enable scripts</noscript>": "eins",
    "eins <code>print</code><pre><span>import</span> this</pre> zwei": "eins zwei",
    "<pre>eins zwei\n    drei; vier</pre>": "eins zwei drei vier",
    "<p>eins</p><script>var cut = 'off in the midd": "eins",
    '<p>eins</p><a href="cut/off" class="in the': "eins",
    b"<style>/* \xa9 the owner */</style>eins<p title='\xe9'>": "eins",
    "&lt;p class=&quot;lead&quot;&gt;eins&lt;/p&gt;": "eins",
    "gr&ouml;&szlig;er&nbsp;&#945;&#x3B2; c&#156;ur caf&amp;eacute;": "größer αβ cœur café",
    "eins&#0;zwei&#xD800;drei&#9999999;vier": "eins zwei drei vier",
    "eins\n```python\nprint('<script>')\n```\nzwei `len(x)` drei</script>": "eins zwei drei",
    "eins\r\n~~~sh\r\nmake all\r\n~~~\r\nzwei\n```\nnever closed": "eins zwei",
    "eins\n\n    import os\n    os.path.join(a)\n    return\n\nzwei": "eins zwei",
    "---\nlayout: post\ntags:\n- news\n---\n# eins": "eins",
    "[eins](docs/first.md) ![build status](a.svg)\n[home]: ../index.html": "eins",
    "[quote=anna]eins[/quote] [url=/home]zwei[/url]": "eins zwei",
    '{"title": "eins", "body_text": "zwei"}': "eins zwei",
    r"\begin{document}\section{eins} zwei\end{document}": "eins zwei",
    "@night_owl_42 @the.daily.news eins #zwei": "eins zwei",
    "%(name)s %s %1$d %.2f eins {0} {name} {size:>8} ${HOME} $PATH {{ a.b }} {% if x %}": "eins",
    "eins /usr/share/doc --dry-run zwei": "eins zwei",
    "eins 3f786850e387550fdab836ed7e6dc881 123e4567-e89b-12d3-a456-426614174abc": "eins",
    "eins " + "QmFzZTY0" * 20: "eins",
    "see https://ru.example.org/Москва?a=b or www.example.nl now": "see or now",
    "mail José.x+y@example.co.uk, example.com or example.nl/path": "mail or",
    "a.com是 https://zh.example.org/wiki/中文": "是",
    "example.nl": "",
    "请看http://example.cn/a。谢": "请看谢",
}
PLAIN = [
    "wenn a < b und c > d, oder a<b und c>d, dann x <= y",
    "<Anna> hallo <bitte den Namen eintragen> <3",
    "Tom&Jerry; AT&T, R&D & Co. &copy ohne Ende",
    "eine <!-- ohne Ende",
    "100%ig, 50% der Leute, 30%-i, amig@s, 5$ und/oder {zwei Worte}",
    "don`t, can`t, `quoted' and `more', м`яч і п`ять",
    "Titel\n``````````\nText\n\nZweiter\n~~~~~~~\nText\n``````````",
    "Ein Brief\n\n    mit einem eingerückten Absatz,\n    and one (in English); too",
    "ﾒｰﾙｱﾄﾞﾚｽを入力してください",
    "CAFÉ… l'été\xa0», Spaß“, ÚŽASNÝ, HYVÄ”, SÃO, Ângela, à\xa0«",
]
FRAGMENTS = st.lists(
    st.sampled_from(
        [
            *"<>&;`{}%@/\\[]()=\"'.-:$ \n\tÃ©é中",
            "ab",
            "</p>",
            "<p>",
            "&eacute;",
            "    ",
            "com",
            "```",
        ]
    ),
    max_size=25,
).map("".join)


def words_of(function, text):
    return split(function(tf.constant([text])).numpy()[0])[0]


@pytest.mark.parametrize(("document", "expected"), DOCUMENTS.items(), ids=range(len(DOCUMENTS)))
def test_only_prose_counts(document, expected):
    assert words_of(sampled, document) == words_of(whole, document) == split(expected)[0]


@pytest.mark.parametrize("text", PLAIN, ids=range(len(PLAIN)))
def test_plain_text_loses_nothing(text):
    assert words_of(sampled, text) == split(text)[0]


@given(st.text(st.characters(categories=["L", "Zs"], max_codepoint=0x1FFFF)), st.randoms())
def test_entities_are_read_as_python_reads_them(text, random):
    def spell(code):
        name = html.entities.codepoint2name.get(code, f"#{code}")
        return f"&{random.choice([name, f'#{code}', f'#x{code:x}', f'#X{code:X}'])};"

    escaped = "".join(map(spell, map(ord, text)))
    assert words_of(whole, escaped) == split(html.unescape(escaped))[0]


@given(FRAGMENTS)
def test_locating_gives_the_same_prose_and_the_place_of_each_letter(text):
    """It applies every rule, so this also shows that the hints miss none."""
    found, places = (part.numpy() for part in located(tf.constant(text)))
    assert found == sampled(tf.constant([text])).numpy()[0]
    assert len(places) == len(found)
    assert (np.diff(places) > 0).all()
    assert all(text.encode()[places[k]] == byte for k, byte in enumerate(found) if byte == ord("b"))


def test_every_rule_is_tried_by_some_document():
    texts = tf.constant([*DOCUMENTS, "Ã© â€™ ﾐｰ"])
    for rule in markup.BLOCKS + markup.INLINE + mojibake.RULES:
        assert tf.reduce_any(tf.strings.regex_replace(texts, rule.pattern, "") != texts), rule


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
@pytest.mark.parametrize("code", ["ru", "el", "ar", "hi", "th", "zh"])
def test_mojibake_leaves_hardly_a_letter(code, encoding):
    found = words_of(sampled, OTHERS[code].encode().decode(encoding, "replace"))
    assert np.mean(np.equal(found, folding.SUBSTITUTE)) > 0.7


@given(st.integers(1, 99), st.integers(3000, 40_000), st.sampled_from(["aa", "яя", "中"]))
def test_samples_are_whole_words_from_all_over(percent, count, word):
    first = count * percent // 100
    text = f"{word} " * first + "bbbb " * (count - first)
    short = samples.shorten(tf.constant([text, "left alone"]), 8000).numpy()
    assert len(short[0]) <= 8000
    assert short[1] == b"left alone"
    found = short[0].decode().split()
    assert set(found) <= {word, "bbbb"}
    size = len(word.encode()) + 1
    assert found.count(word) * size / len(short[0]) == pytest.approx(
        first * size / len(text.encode()), abs=0.04
    )


@pytest.mark.parametrize(
    "padding",
    [
        "<script>" + "let value = 1;\n" * 200_000 + "</script>",
        "12.5, 3.75; " * 200_000,
        " " * 10**6,
    ],
    ids=["script", "numbers", "spaces"],
)
def test_a_little_prose_in_a_huge_document_is_read_whole(padding):
    assert words_of(sampled, padding + X[0] + padding) == split(X[0])[0]


@given(st.lists(st.text().map(str.encode) | st.binary(max_size=3), max_size=6).map(b" ".join))
def test_bytes_are_read_as_python_decodes_them(data):
    letters = ["".join(split(own)[0]) for own in (data, data.decode(errors="replace"))]
    assert letters[0] == letters[1]


def test_compiled_words_equal_plain_ones():
    texts = tf.constant([text.encode() + b"\xe2\x82" for text in [*X, *OTHERS.values()]] * 10)
    plain, compiled = (tf.nest.flatten(words.split(texts, flag)) for flag in (False, True))
    assert len(plain[0]) > compiling.LEAST_VALUES
    assert all(map(np.array_equal, plain, compiled))
