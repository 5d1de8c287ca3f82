"""Documents and garbage, made from the test sentences with a fixed seed."""

import html
import random
import string
from collections.abc import Callable, Iterator

from benchmarks.langid.corpus import texts

EACH = 2
PAGE_BYTES = 50_000
RULE = ".{0}-{1} {{ display: flex; margin: {1}px auto; background-color: white; border: none }}\n"
SCRIPT = """<script>
window.addEventListener("load", function () {
  const button = document.querySelector("#accept-cookies");
  if (button !== null && items.length < limit) { button.classList.remove("hidden"); }
});
</script>"""
CODE = """```python
def read_settings(path, default=None):
    with open(path) as file:  # the first line is a header
        return [line.strip() for line in file if not line.startswith("#")]
```"""
SCRIPTS = {"Latin": string.ascii_lowercase} | {
    name: "".join(map(chr, range(*bounds)))
    for name, bounds in {
        "Cyrillic": (0x430, 0x450),
        "Greek": (0x3B1, 0x3CA),
        "Arabic": (0x627, 0x63B),
        "Han": (0x4E00, 0x9FA6),
        "Hangul": (0xAC00, 0xD7A4),
    }.items()
}
ENCODINGS = ("latin-1", "cp1252", "cp1251", "mac-roman", "cp437", "gbk", "shift-jis")


class Writer:
    """Draws sentences of one language, and English ones."""

    def __init__(self, tests: dict[str, list[str]], code: str) -> None:
        self.own, self.english, self.rng = tests[code], tests["en"], random.Random(code)

    def prose(self, characters: int, english: bool = False) -> list[str]:
        """Whole sentences, at least so long."""
        lines: list[str] = []
        while characters > 0:
            lines.append(self.rng.choice(self.english if english else self.own))
            characters -= len(lines[-1]) + 1
        return lines

    def snippet(self) -> str:
        text = html.escape(self.prose(1)[0])
        return f'<div class="main content"><a href="/news" style="color: red">{text}</a></div>'

    def page(self, rules: int = 40, characters: int = 300) -> str:
        style = "".join(RULE.format("sidebar", number) for number in range(rules))
        lines = map(html.escape, self.prose(characters))
        body = "".join(f'    <p class="article-text">{line}</p>\n' for line in lines)
        head = f'<head><meta charset="utf-8"><style>\n{style}</style>{SCRIPT}</head>'
        return f"<!DOCTYPE html>\n<html>{head}\n<body>\n{body}</body></html>"

    def large_page(self) -> str:
        """A fifth of it is the style sheet."""
        page = self.page(PAGE_BYTES // 5 // len(RULE), PAGE_BYTES).encode()[:PAGE_BYTES]
        return page[: page.rindex(b"\n")].decode() + "\n</body></html>"

    def entities(self) -> str:
        return html.escape(self.prose(1)[0]).encode("ascii", "xmlcharrefreplace").decode()

    def after_english(self) -> str:
        return " ".join([*self.prose(11_000, english=True), *self.prose(30_000)])

    def mixed(self) -> str:
        own = self.prose(1400)
        lines = own + self.prose(sum(map(len, own)) * 3 // 7, english=True)
        return " ".join(self.rng.sample(lines, len(lines)))

    def markdown(self) -> str:
        first, second = (self.prose(1)[0] for _ in range(2))
        return f"{first} `read_settings()`\n\n{CODE}\n\n- [{second}](docs/getting-started.md)\n"


KINDS: dict[str, Callable[[Writer], str]] = {
    "HTML snippet": Writer.snippet,
    "Page with a style sheet": Writer.page,
    "Entities": Writer.entities,
    "11 kB of English first": Writer.after_english,
    "30% English": Writer.mixed,
    "Markdown with code": Writer.markdown,
}


def written(corpus: str, languages: list[str], kind: Callable[[Writer], str]) -> list[str]:
    """`EACH` documents for each of the languages, in their order."""
    tests = texts(corpus, "sentences")
    return [kind(own) for own in (Writer(tests, code) for code in languages) for _ in range(EACH)]


def joined(corpus: str, count: int = 500) -> Iterator[list[tuple[str, str]]]:
    """Texts as sentences with their codes: one each of two to four languages."""
    tests, rng = texts(corpus, "sentences"), random.Random(0)
    for _ in range(count):
        codes = rng.sample(list(tests), rng.randint(2, 4))
        yield [(rng.choice(tests[code]) + " ", code) for code in codes]


def mojibake(corpus: str, encoding: str) -> dict[str, list[str]]:
    """Ten sentences of each language, as UTF-8 read in this encoding, if that changes them."""
    return {
        code: [line.encode().decode(encoding, "replace") for line in own if not line.isascii()][:10]
        for code, own in texts(corpus, "sentences").items()
    }


def random_letters(alphabet: str, words: int, lengths: range, count: int = 500) -> list[str]:
    rng = random.Random(0)
    return [
        " ".join("".join(rng.choices(alphabet, k=rng.choice(lengths))) for _ in range(words))
        for _ in range(count)
    ]
