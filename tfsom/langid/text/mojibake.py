"""RE2 patterns for UTF-8 that was read as Latin-1, Windows-1252 or Shift JIS: "Ã©" for "é".

Its pieces are often real words ("à", "è", "å"), so `trigrams` would not tell.
"""

from tfsom.langid.text import folding
from tfsom.langid.text.markup import Rule

# What the bytes from 0x80 to 0xBF, which go on with a character, are read as.
_WINDOWS = bytes(range(0x80, 0xA0)).decode("cp1252", "replace")
_FOLLOWER = rf"[\x{{80}}-\x{{bf}}{_WINDOWS}]"
# Real text has the others after an accented letter: "CAFÉ…", "été »", "ÚŽASNÝ".
_USUAL = "\xa0\xad«»‹›‘’“”…–—™®°²³¹´·ŠŽšž"
_UNUSUAL = "[{}]".format(
    "".join(c for c in [*map(chr, range(0x80, 0xC0)), *_WINDOWS] if c not in _USUAL)
)
_CHARACTER = f"(?:[Â-Û]{_FOLLOWER}|[à-ï]{_FOLLOWER}{{2}}|ð{_FOLLOWER}{{3}})"
# In Shift JIS a character of two bytes turns into half-width kana. Real ones seldom pair up so.
_KANA_PAIR = r"[ﾃ-ﾛ][｡-ｿ\x{4e00}-\x{9fff}\x{fffd}]"

RULES = (
    # Punctuation and emoji, which say nothing of the letters.
    Rule(f"Â{_FOLLOWER}|â[\x80€]{_FOLLOWER}|ð[\x9fŸ]{_FOLLOWER}{{2}}"),
    Rule(
        f"{_CHARACTER}{{2}}|[ÃÐÑ]{_FOLLOWER}|[Ä-Û]{_UNUSUAL}"
        f"|[à-ï](?:{_UNUSUAL}{_FOLLOWER}?|{_FOLLOWER}{_UNUSUAL})",
        folding.SUBSTITUTE,
    ),
    Rule(_KANA_PAIR, folding.SUBSTITUTE, only_with=f"(?:{_KANA_PAIR}){{4}}"),
)
#: No rule changes a text that lacks this.
HINT = f"[Â-Ûà-ð]{_FOLLOWER}|{_KANA_PAIR}"
