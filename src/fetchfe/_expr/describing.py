"""A formula in plain words, and as a column name that any model accepts."""

import re
import unicodedata
from collections.abc import Iterable

from fetchfe._expr import printing
from fetchfe._expr.algebra import head
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Call, Column, Constant, Expr, variables
from fetchfe._expr.operators import keys, logic, shaping
from fetchfe._table.values import Kind

_LONGEST_STEM = 58  # PostgreSQL cuts names at 63 bytes, and a number may follow
_MOST_WORDS = 9  # operators and columns, past which a name no longer conveys the formula
_LINKS = {"+": "plus", "-": "minus", "*": "times", "/": "over", "**": "to_the"}
_LINKS |= {"==": "is", "!=": "is_not"}
_NOUNS = {"+": "sum", "-": "difference", "*": "product", "/": "ratio", "**": "power"}
_NOUNS |= {"and": "all_of", "or": "any_of"} | dict.fromkeys(printing.COMPARISONS, "comparison")
_IN_TIME = {"<": "before", "<=": "no later than", ">": "after", ">=": "no earlier than"}
_WHETHER = "whether "
_FINISHING = (shaping.log_odds, shaping.clip, shaping.standardize, keys.quantile_bin)


def sentence(expr: Expr, target: str) -> str:
    phrase = _phrase(expr, target)
    starts_with_a_name = isinstance(expr, Call) and expr.operator.sentence.startswith("{")
    return (phrase if starts_with_a_name else phrase[:1].upper() + phrase[1:]) + "."


def _phrase(expr: Expr, target: str) -> str:
    if isinstance(expr, Linked):
        return expr.phrase
    if not isinstance(expr, Call):
        return expr.name if isinstance(expr, Column) else expr.text
    if len(_terms(expr)) > 2 or _is_weighted_sum(expr):
        return ", ".join(_term(sign, term, target) for sign, term in _terms(expr))
    args = crossed(expr) if expr.operator is keys.cross else expr.args
    operands = [_operand(expr, position, arg, target) for position, arg in enumerate(args)]
    lists = {"all": _listed(operands), "rest": _listed(operands[2:])}
    options = {name: printing.literal(value) for name, value in expr.options.items()}
    if in_time := _in_time(expr):
        return f"{_WHETHER}{operands[0]} is {in_time} {operands[1]}"
    if expr.operator is shaping.curve:
        options = expr.options  # points read better without quotes
    outcome = f"mean {target}" if expr.label is None else f"share of {target} = {expr.label}"
    return expr.operator.sentence.format(*operands, outcome=outcome, **lists, **options)


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _in_time(expr: Expr) -> str | None:
    """The words for a comparison of dates."""
    return _IN_TIME.get(expr.symbol or "") if expr.args[0].kind is Kind.DATE else None


def _clause(call: Call, condition: Expr, target: str) -> str:
    """A condition as a statement. One that has parts goes in brackets, unless it is a list."""
    phrase = _phrase(condition, target)
    if not (isinstance(condition, Call) and condition.operator.sentence.startswith(_WHETHER)):
        subject = f"({phrase})" if condition.size else phrase
        return f"{subject} is {'true' if condition.kind is Kind.BOOLEAN else 'not 0'}"
    clause = phrase.removeprefix(_WHETHER)
    reads_on = call.operator in (logic.if_else, condition.operator)
    return f"({clause})" if condition.operator.conditions and not reads_on else clause


def _term(sign: str, term: Expr, target: str) -> str:
    """Commas set off the terms of a long sum, so a term and its weight need no brackets."""
    phrase = _phrase(term, target)
    phrase = f"({phrase})" if term.size and not _is_weighted(term) else phrase
    return f"{_LINKS[sign]} {phrase}" if sign else phrase


def _operand(call: Call, position: int, arg: Expr, target: str) -> str:
    """A nested formula goes in brackets, unless the words can only be read from left to right."""
    if position < call.operator.conditions:
        return _clause(call, arg, target)
    phrase = _phrase(arg, target)
    if not isinstance(arg, Call):
        return f"({phrase})" if isinstance(arg, Linked) and arg.query.statistic else phrase
    has_article = re.search(rf"the (same|mean) \{{{position}\}}", call.operator.sentence)
    if has_article and arg.operator.sentence.startswith("the "):
        phrase = phrase.removeprefix("the ")  # "the same month", not "the same the month"
    return phrase if _ends_with_operand(call) and _ends_with_operand(arg) else f"({phrase})"


def _ends_with_operand(call: Call) -> bool:
    return len(call.args) == 1 and call.operator.sentence.endswith("{0}")


def _is_sum(expr: Expr) -> bool:
    return expr.symbol in ("+", "-")


def _is_weighted(term: Expr) -> bool:
    return term.symbol in ("*", "/") and isinstance(term.args[1], Constant)


def _terms(expr: Expr) -> list[tuple[str, Expr]]:
    """The terms of a sum from left to right, each with the sign before it."""
    if not _is_sum(expr):
        return [("", expr)]
    return [*_terms(expr.args[0]), (str(expr.symbol), expr.args[1])]


def crossed(expr: Expr) -> list[Expr]:
    """The keys that a cross combines, however it is nested."""
    if head(expr) is not keys.cross:
        return [expr]
    return [key for arg in expr.args for key in crossed(arg)]


def name_words(expr: Expr) -> frozenset[str]:
    """The words in its columns' names: `amountUSD_2` has amount and usd."""
    names = " ".join(part.name for part in variables([expr]))
    return frozenset(map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", names)))


def feature_names(exprs: Iterable[Expr], taken: Iterable[object]) -> list[str]:
    """A name per expression, unlike the others and those taken even if case is ignored."""
    used = {_slug(str(name)).casefold() for name in taken}
    names = []
    for expr in exprs:
        stem = _stem(expr)
        name, copy = stem, 1
        while name.casefold() in used:
            copy += 1
            name = f"{stem}_{copy}"
        used.add(name.casefold())
        names.append(name)
    return names


def _stem(expr: Expr) -> str:
    words = _feature_words(expr)
    stem = _joined(words)
    is_long = len(words) > _MOST_WORDS or not _fits(stem)
    if is_long and isinstance(core := _core(expr), Call):
        stem = _outline(core)
    while not _fits(stem):
        stem = stem.rpartition("_")[0]
    return stem or "feature"


def _feature_words(expr: Expr) -> list[str]:
    """A finishing step is named only where nothing else tells the feature from its inputs."""
    core, words = _core(expr), _words(expr)
    if head(core) is keys.cross:
        return ["cross", *(word for key in crossed(core) for word in _words(key))]
    if isinstance(expr, Call) and len(words) == 1:
        is_scaled = expr.symbol in printing.ARITHMETIC
        step = "shifted" if _is_sum(expr) else "scaled" if is_scaled else expr.operator.name
        return [step, *words]
    return words


def _core(expr: Expr) -> Expr:
    """Without the outer steps that only finish a feature, or scale or shift it."""
    while head(expr) in _FINISHING or (
        expr.symbol in printing.ARITHMETIC and isinstance(expr.args[1], Constant)
    ):
        expr = expr.args[0]
    return expr


def _words(expr: Expr) -> list[str]:
    expr = _core(expr)
    if isinstance(expr, Linked):
        return expr.words
    if not isinstance(expr, Call):
        return [] if isinstance(expr, Constant) else [expr.text]
    if _is_weighted_sum(expr):
        return ["weighted_sum", *(word for _, term in _terms(expr) for word in _words(term))]
    if expr.operator is logic.if_else:
        condition, first, second = map(_with_constant, expr.args)
        return ["if", *condition, "then", *first, "else", *second]
    if expr.symbol and expr.symbol not in (*printing.ARITHMETIC, "not"):
        left, right = map(_with_constant, expr.args)
        return [*left, _in_time(expr) or _LINKS.get(expr.symbol, expr.operator.name), *right]
    if expr.symbol in printing.ARITHMETIC or expr.operator is keys.cross:
        left, right = map(_words, expr.args)
        link = "inverse" if expr.symbol == "/" and not left else _LINKS.get(expr.symbol or "", "by")
        return [*left, link, *right]
    operands = [word for arg in expr.args[:4] for word in _words(arg)]
    if len(expr.args) > 4:
        operands = [f"of {len(expr.args)} columns"]
    return [expr.operator.name, *operands, *_choices(expr)]


def _with_constant(expr: Expr) -> list[str]:
    """A threshold, a level or an exponent is what tells such a feature from its like."""
    return [re.sub("^-", "minus ", expr.text)] if isinstance(expr, Constant) else _words(expr)


def _is_weighted_sum(expr: Expr) -> bool:
    return _is_sum(expr) and any(_is_weighted(term) for _, term in _terms(expr))


def _choices(call: Call) -> list[str]:
    """The level and the class, which tell otherwise equal features apart."""
    told = [v for name, v in call.options.items() if name == "level" or call.operator.positional]
    if "units" in call.options:  # the first names the feature, without the conversions
        told = [call.options["units"].partition(",")[0]]
    return [*map(printing.literal, told), *filter(None, [call.label])]


def _outline(call: Call) -> str:
    """The outer operator, and as many of the input columns as fit."""
    outer = _NOUNS.get(call.symbol or "", call.operator.name)
    outer = "weighted_sum" if _is_weighted_sum(call) else outer
    columns = list(dict.fromkeys(part.name for part in variables([call])))
    for count in range(min(len(columns), _MOST_WORDS), 0, -1):
        more = ["etc"] if count < len(columns) else []
        if _fits(stem := _joined([outer, *columns[:count], *more, *_choices(call)])):
            return stem
    return _joined([outer, *columns[:1], *_choices(call)])


def _joined(words: list[str]) -> str:
    stem = _slug(" ".join(words))
    return f"f_{stem}" if stem and not stem[0].isalpha() else stem


def _fits(stem: str) -> bool:
    return len(stem.encode()) <= _LONGEST_STEM


def _slug(text: str) -> str:
    """Latin letters lose their accents, and other scripts stay readable as they are."""
    letters = (
        unicodedata.normalize("NFKD", c).encode("ascii", "ignore").decode() or c for c in text
    )
    return re.sub(r"\W+", "_", "".join(letters)).strip("_")
