"""The rule of `_expr/words.py` in SQL, without a database's own idea of a letter or of its case."""

from collections.abc import Iterable
from functools import cache

from sqlglot import exp

from fetchfe._export.sql_values import ROW, Sql, column, fill, literal, named
from fetchfe._export.sql_writer import Writer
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


def has_phrase(writer: Writer, text: Sql, phrase: str) -> Sql:
    pattern = glob = _SEPARATOR
    for letter in phrase:
        either = f"[{letter}{_capitals()[letter]}]" if letter in _capitals() else ""
        pattern += either or (f"\\{letter}" if letter in "\\^$.|?*+()[]{}" else letter)
        glob += either or (f"[{letter}]" if letter in "*?[" else letter)
    padded = fill("' ' || :x || ' '", x=text)
    return writer.contains(padded, pattern + _SEPARATOR, glob + _SEPARATOR)


def scores(writer: Writer, text: Sql, source: str, table: str, words: Iterable[str]) -> exp.Select:
    """What `Words.find` gives for each distinct text of the source that has a word of the table.

    Rows have no ids to be grouped by. A text's digest is its key, since a copy of the text beside
    each of its words would take time in proportion to the square of its length.
    """
    own = {"key_1": writer.form(writer.dialect.digest, x=text), "text": text}
    texts = exp.select(*named(own)).distinct()
    texts = texts.from_(exp.table_(source).as_(ROW)) if source else texts
    # Only the words' own letters need their case changed: a word with another is unknown anyway.
    pairs = [(c, each) for each in sorted(set("".join(words))) for c in _capitals().get(each, "")]
    word = writer.form(
        writer.dialect.words,
        x=column(ROW, "text"),
        capitals=literal("".join(capital for capital, _ in pairs)),
        letters=literal("".join(letter for _, letter in pairs)),
        pattern=literal(f"{_SEPARATOR}+"),
    )
    key = column(ROW, "key_1")
    pieces = exp.select(key, *named({"word": word})).from_(texts.subquery(ROW))
    score = fill("SUM(:weight) / SQRT(COUNT(*))", weight=column(table, "value_1"))
    return (
        exp.select(key.copy(), *named({"value_1": score}))
        .from_(pieces.subquery(ROW))
        .join(exp.table_(table), on=column(table, "key_1").eq(column(ROW, "word")))
        .group_by(key.copy())
    )
