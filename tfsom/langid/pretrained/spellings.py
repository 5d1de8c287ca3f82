"""The languages of the shipped model that are written in two ways."""

_SERBIAN = dict(
    zip(
        "абвгдђежзијклљмнњопрстћуфхцчџш",
        [*"abvgdđežzijkl", "lj", "m", "n", "nj", *"oprstćufhcč", "dž", "š"],
        strict=True,
    )
)
_TO_LATIN = str.maketrans(_SERBIAN | {old.upper(): new.title() for old, new in _SERBIAN.items()})


def of_sentences(code: str, lines: list[str]) -> list[list[str]]:
    """A language's sentences, in a list for each way to write it."""
    if code != "zh":
        return of_words(code, lines)
    simplified: list[str] = []
    traditional: list[str] = []
    for line in lines:
        # Each of these character sets lacks the other's forms.
        lacking = [line.encode(charset, "replace").count(b"?") for charset in ("gb2312", "big5")]
        (traditional if lacking[0] > lacking[1] else simplified).append(line)
    return [own for own in (simplified, traditional) if own]


def of_words(code: str, lines: list[str]) -> list[list[str]]:
    """All of the `lines` in each spelling that follows from them letter by letter."""
    return [lines, list(map(serbian_in_latin, lines))] if code == "sr" else [lines]


def serbian_in_latin(text: str) -> str:
    return text.translate(_TO_LATIN)
