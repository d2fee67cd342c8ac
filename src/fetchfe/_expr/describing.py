"""A formula in plain words, and as a column name that any model accepts."""

import re
import unicodedata
from collections.abc import Iterable

from fetchfe._expr import printing
from fetchfe._expr.nodes import Call, Column, Expr

_LONGEST_STEM = 58  # PostgreSQL cuts names at 63 bytes, and a number may follow
_SYMBOL_WORDS = {"+": "plus", "-": "minus", "*": "times", "/": "over"}


def sentence(expr: Expr, target: str) -> str:
    phrase = _phrase(expr, target)
    starts_with_a_name = isinstance(expr, Call) and expr.operator.sentence.startswith("{")
    return (phrase if starts_with_a_name else phrase[:1].upper() + phrase[1:]) + "."


def _phrase(expr: Expr, target: str) -> str:
    if not isinstance(expr, Call):
        return expr.name if isinstance(expr, Column) else expr.text
    operands = [
        f"({_phrase(arg, target)})" if arg.symbol else _phrase(arg, target) for arg in expr.args
    ]
    everything = " and ".join(filter(None, [", ".join(operands[:-1]), operands[-1]]))
    options = {name: printing.literal(value) for name, value in expr.options.items()}
    outcome = f"mean {target}" if expr.label is None else f"share of {target} = {expr.label}"
    return expr.operator.sentence.format(*operands, all=everything, outcome=outcome, **options)


def feature_names(exprs: Iterable[Expr], taken: Iterable[object]) -> list[str]:
    """A name per expression, unlike the others and those taken even if case is ignored."""
    used = {_slug(str(name)).casefold() for name in taken}
    names = []
    for expr in exprs:
        stem = _slug(" ".join(_words(expr)))
        stem = stem if stem[:1].isalpha() else f"f_{stem}"
        stem = stem.encode()[:_LONGEST_STEM].decode(errors="ignore").rstrip("_")
        name, copy = stem, 1
        while name.casefold() in used:
            copy += 1
            name = f"{stem}_{copy}"
        used.add(name.casefold())
        names.append(name)
    return names


def _words(expr: Expr) -> list[str]:
    if not isinstance(expr, Call):
        return [expr.text]
    if expr.symbol:
        return [*_words(expr.args[0]), _SYMBOL_WORDS[expr.symbol], *_words(expr.args[1])]
    operands = [word for arg in expr.args[:4] for word in _words(arg)]
    if len(expr.args) > 4:
        operands = ["of", str(len(expr.args)), "columns"]
    levels = [printing.literal(v) for name, v in expr.options.items() if name == "level"]
    return [expr.operator.name, *operands, *levels, *filter(None, [expr.label])]


def _slug(text: str) -> str:
    """Latin letters lose their accents, and other scripts stay readable as they are."""
    letters = (
        unicodedata.normalize("NFKD", c).encode("ascii", "ignore").decode() or c for c in text
    )
    return re.sub(r"\W+", "_", "".join(letters)).strip("_")
