"""RE2 patterns for what is not prose: HTML, Markdown's code, addresses and placeholders.

Each pattern either stops at a near delimiter or has one way to end. Otherwise RE2 would scan to
the end of the text again for each match, in quadratic time.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    """Each match of `pattern` becomes one byte."""

    pattern: str
    replacement: str = " "
    only_with: str = ""  # a pattern that the text must have somewhere


def _either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def _element(names: str, start: str = r"(?:\s[^<>]*[^<>/])?\s*>") -> Rule:
    """An element with all that it holds."""
    return Rule(rf"<(?i:{names}){start}\C*?</(?i:{names})\s*>", "\n")


_HTML_NAMES = (
    "(?i:a|abbr|article|aside|b|big|blockquote|body|br|button|caption|center|cite|code|dd|del"
    "|details|div|dl|dt|em|figure|font|footer|form|h[1-6]|head|header|hr|html|i|img|input|label|li"
    "|main|nav|ol|option|p|pre|s|script|section|small|span|strong|style|sub|summary|sup|table"
    "|tbody|td|th|thead|title|tr|tt|u|ul|wbr)"
)
_NAME = r"[A-Za-z][\w:.-]*"
_QUOTED = r"""(?:"[^"<]*"|'[^'<]*')"""
_ASSIGNED = rf"\s+[\w:@.-]+\s*=\s*(?:{_QUOTED}|[^\s<>]+)"
# These cannot be read as prose, as "a <b and c> d" can.
_SURE_TAG = _either(
    rf"<{_HTML_NAMES}\s*>",
    rf"<{_NAME}(?:{_ASSIGNED})*\s*/>",
    rf"<{_NAME}(?:{_ASSIGNED})+\s*>",
    rf"<{_NAME}\s[^<>]*={_QUOTED}[^<>]*>",
    rf"<{_HTML_NAMES}{_ASSIGNED}[^<>]*\z",
    r"<!\[CDATA\[|<!(?i:doctype)[^<>]*>",
)
_CLOSING_TAG = rf"</{_NAME}\s*>"
_ANY_TAG = rf"<[/!?]?{_NAME}(?:[\s/](?:=\s*{_QUOTED}|[^<>])*)?>"
# What is common in programs and rare in prose.
_CODE = _either(r"[{}]|\w = \S|==|=>|::|\$ \w|\w --\w", r"""\w\((?:[)"']|\w+[,.=_(])|\w\.\w+\(""")
_INDENTED = r"(?: {4}|\t)"
_ASCII_LINE = r"[\t -~]*"

#: These may be long, so they go before any part of a document is left out.
BLOCKS = (
    # A longer row of backticks or tildes underlines a heading.
    Rule(r"````+`|```+[^`]\C*?```+", "\n"),
    Rule(r"\B(?:``[!-_a-~]{1,80}``|`[ -_a-~]{1,200}`)\B"),
    Rule(r"<!--\C*?-->", "\n"),
    _element("script"),
    _element("style"),
    _element("svg|math|noscript"),
    # Letters and poems are preformatted too.
    _element(
        "pre",
        _either(
            r"\s[^<>]*(?:code|lang|brush|highlight|listing|screen|example)[^<>]*>",
            rf"(?:\s[^<>]*)?>\s*(?:[^<\n]*\n){{0,2}}[^<\n]*(?:<span|<code|{_CODE})",
        ),
    ),
    _element("code|kbd|samp"),
    Rule(r"<\?(?:php|=|xml)\C*?\?>"),
    # A page that was cut off.
    Rule(r"<(?i:script|style)(?:\s[^<>]*)?>\s*[^\n<]*(?:[{=]|\w\()\C*"),
    Rule(rf"(?:{_ANY_TAG}\s*)+", "\n", only_with=_CLOSING_TAG),
    # Also a tag that had others inside of an attribute.
    Rule(rf"(?:{_SURE_TAG}\s*)+", "\n"),
    Rule(r"[A-Za-z0-9+/]{60}[A-Za-z0-9+/]*(?:\r?\n[A-Za-z0-9+/]{60}[A-Za-z0-9+/]*)*"),
)

# A URL ends at a space or where text of a script without spaces goes on, unless that is its path.
_UNSPACED = r"\x{e00}-\x{eff}\x{3040}-\x{9fff}\x{ac00}-\x{d7af}"
_BREAKS = r"\s\x{a0}\x{3000}-\x{303f}\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff1f}"
_REST = rf"(?:[/=][{_UNSPACED}]+|[^{_BREAKS}{_UNSPACED}])*"
_HOST = r"[\w.+%\x{c0}-\x{24f}-]+"
_ADDRESS = (
    rf"(?i)(?:[a-z]+://|\bwww\.|(?:mailto:)?{_HOST}@[\w-]+\.|{_HOST}\.[a-z]{{2,3}}/"
    rf"|{_HOST}\.(?:com|org|net|edu|gov|io)\b){_REST}"
    # With any other ending it may be a slip for ". ", unless it is all of the text.
    rf"|^\s*{_HOST}\.[a-z]{{2,3}}\s*$"
)
_PLACEHOLDER = _either(
    r"%\(\w+\)[-+#\d.]*[a-zA-Z]",
    r"%(?:\d+\$)?(?:[-+#]?[\d.*]+)?(?:ll?|z)?[sdiufxc]\b",
    r"%[A-Za-z_]+%",
    r"\{\{[^{}]*\}\}|\{%[^{}]*%\}",
    r"\{ ?\$?[\w.]+(?:[:!][^\s{}]*)? ?\}",
    r"\B\$[A-Za-z_]\w+",
)
_HEXADECIMAL = r"\b[a-fA-F]{0,7}\d(?:-?[[:xdigit:]]){23,}\b"
_MARKDOWN = _either(
    r"!\[[^\[\]\n]*\](?:\([^()\n]*\))?",
    r"""\]\([^\s()\[]*[/.#][^\s()\[]*(?: "[^"\n]*")?\)""",
    r"(?m:^ *\[[^\[\]\n]+\]: +\S*[/.#]\S*)",
    r"\A---\r?\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t]|- ).*\n)*---",
)
_OTHER_MARKUP = _either(
    r"\[/?(?i:b|i|u|url|img|quote|color|size|font|list|center)(?:=[^\[\]\n]*)?\]",  # BBCode
    r"\{\s*[a-z-]+\s*:[\s -z|~]*\}",  # a block of CSS
    r'[{,]\s*"\w+":',  # a key of JSON
    r"\\(?:begin|end|usepackage|documentclass|label|ref|cite)\{[^{}]*\}|\\[a-z]+\{",  # LaTeX
)

#: These are short, or rare in long texts.
INLINE = (
    Rule(r"(?m)^~~~\w*\r?\n\C*?^~~~\r?$", "\n"),
    Rule(r"(?m)^ *```\w*\r?\n\C*", "\n"),
    Rule(
        rf"(?:\A|\n\r?\n)(?:{_INDENTED}{_ASCII_LINE}\r?\n)*{_INDENTED}{_ASCII_LINE}{_CODE}.*"
        rf"(?:\n{_INDENTED}{_ASCII_LINE}\r?(?m:$))*",
        "\n",
    ),
    # HTML that was escaped, as in a feed.
    Rule(rf"&lt;/?{_HTML_NAMES}(?:\s+[\w-]+=[^<>]*?)?\s*/?&gt;", "\n"),
    Rule(_either(_MARKDOWN, _OTHER_MARKUP, _PLACEHOLDER)),
    Rule(_ADDRESS),
    # Handles, paths, a command's options, and hashes.
    Rule(rf"\B(?:@\w[\w.-]*|(?:/[\w.-]+){{2,}}|--[a-z]+(?:[-=][\w-]+)+)|{_HEXADECIMAL}"),
)

#: No rule changes a text that has none of this.
HINT = _either(
    r"[<&@`~{%\[\]$\\/\t]",
    r"\.[A-Za-z]|(?i:www)\.",
    r'--|    |":',
    r"[A-Za-z0-9+]{60}",
    _HEXADECIMAL,
)
