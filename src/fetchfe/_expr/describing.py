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
    operands = [_operand(expr, position, target) for position in range(len(expr.args))]
    everything = " and ".join(filter(None, [", ".join(operands[:-1]), operands[-1]]))
    options = {name: printing.literal(value) for name, value in expr.options.items()}
    outcome = f"mean {target}" if expr.label is None else f"share of {target} = {expr.label}"
    return expr.operator.sentence.format(*operands, all=everything, outcome=outcome, **options)


def _operand(call: Call, position: int, target: str) -> str:
    """A nested formula goes in brackets, unless the words can only be read from left to right."""
    arg = call.args[position]
    phrase = _phrase(arg, target)
    if not isinstance(arg, Call):
        return phrase
    has_article = re.search(rf"the (same|mean) \{{{position}\}}", call.operator.sentence)
    if has_article and arg.operator.sentence.startswith("the "):
        phrase = phrase.removeprefix("the ")  # "the same month", not "the same the month"
    return phrase if _ends_with_operand(call) and _ends_with_operand(arg) else f"({phrase})"


def _ends_with_operand(call: Call) -> bool:
    return len(call.args) == 1 and call.operator.sentence.endswith("{0}")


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
