"""The rule that cuts a text into words.

Databases disagree on what a letter is and on its lower case, so the rule asks them neither: it
lists the characters of words, and changes case one letter at a time.
"""

import re

# All but spaces, punctuation, symbols and emoji, so that accents and vowel signs stay in a word.
# Each range ends in characters that a query can hold and that Unicode normalization leaves alone.
WORD_CHARACTERS = (
    "0-9A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u037d\u037f-\u0386\u0388-\u0559\u0560-\u0588\u0591-\u05bd"
    "\u05bf-\u05f2\u0610-\u061a\u0620-\u0669\u066e-\u06d3\u06d5-\u0963\u0966-\u135f\u1369-\u167f"
    "\u1681-\u1ffc\u2126\u212a\u212b\u2c00-\u2dff\u3005-\u3007\u3041-\u30fa\u30fc-\ud7fb"
    "\ufa0e-\ufdfb\ufe70-\ufefc\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uffdc"
    "\U00010000-\U0001efff\U00020000-\U0003fffd"
)
_WORD = re.compile(f"[{WORD_CHARACTERS}]+")
_ASCII = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256)).lower()


def lower_case(text: str) -> str:
    """Letter by letter, whereas `str.lower` makes two of İ and treats a final Σ apart."""
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")


def words_of(text: str) -> list[str]:
    """The distinct words in lower case, in the order of their first use."""
    if text.isascii():  # the same rule, twice as fast
        return list(dict.fromkeys(text.encode().translate(_ASCII).decode().split()))
    return list(dict.fromkeys(_WORD.findall(lower_case(text))))


def has_phrase(text: str, phrase: str) -> bool:
    """Whether the lower-case phrase occurs with no character of a word on either side."""
    padded, start = f" {lower_case(text)} ", 0
    while (start := padded.find(phrase, start + 1, -1)) > 0:
        if not _WORD.search(padded[start - 1] + padded[start + len(phrase)]):
            return True
    return False
