"""The rule of `_expr/words.py` in SQL, without a database's own idea of a letter or of its case."""

from collections.abc import Iterable
from functools import cache

from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_text import Sql, column, form, literal
from fetchfe._expr.words import WORD_CHARACTERS, lower_case

_SEPARATOR = f"[^{WORD_CHARACTERS}]"


@cache
def _capitals() -> dict[str, str]:
    """For each lower-case letter, the others that stand for it."""
    found: dict[str, str] = {}
    for letter in map(chr, range(0x20000)):  # no later plane has case
        if (lower := lower_case(letter)) != letter:
            found[lower] = found.get(lower, "") + letter
    return found


def has_phrase(dialect: Dialect, text: Sql, phrase: str) -> Sql:
    pattern = glob = _SEPARATOR
    for letter in phrase:
        either = f"[{letter}{_capitals()[letter]}]" if letter in _capitals() else ""
        pattern += either or (f"\\{letter}" if letter in "\\^$.|?*+()[]{}" else letter)
        glob += either or (f"[{letter}]" if letter in "*?[" else letter)
    return dialect.matches(f"' ' || {text} || ' '", pattern + _SEPARATOR, glob + _SEPARATOR)


def scores(dialect: Dialect, text: Sql, source: str, table: str, words: Iterable[str]) -> Sql:
    """What `Words.find` gives for each distinct text of the source that has a word of the table.

    Rows have no ids to be grouped by. A text's digest is its key, since a copy of the text beside
    each of its words would take time in proportion to the square of its length.
    """
    texts = f'SELECT DISTINCT {form(dialect.digest, x=text)} AS "key_1", {text} AS "text"'
    texts += f" FROM {source} AS r" if source else ""
    # Only the words' own letters need their case changed: a word with another is unknown anyway.
    pairs = [(c, each) for each in sorted(set("".join(words))) for c in _capitals().get(each, "")]
    word = form(
        dialect.words,
        x=column("text"),
        capitals=literal("".join(capital for capital, _ in pairs)),
        letters=literal("".join(letter for _, letter in pairs)),
        pattern=literal(f"{_SEPARATOR}+"),
    )
    return f"""SELECT r."key_1", SUM({table}."value_1") / SQRT(COUNT(*)) AS "value_1"
        FROM (SELECT r."key_1", {word} AS "word" FROM ({texts}) AS r) AS r
        JOIN {table} ON {table}."key_1" = r."word"
        GROUP BY r."key_1" """
