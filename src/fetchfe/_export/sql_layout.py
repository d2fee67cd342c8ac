"""Line breaks for a SELECT: a line per column and clause, and long lines wrapped.

SQLGlot's own layout gives a line to each row of VALUES and two to each branch of a CASE.
"""

from collections.abc import Iterator

from sqlglot import Dialect
from sqlglot.tokens import Token
from sqlglot.tokens import TokenType as T

_WIDTH = 80  # a line ends at the first chance beyond this
_CLAUSES = {T.FROM, T.LEFT, T.INNER, T.JOIN, T.WHERE, T.GROUP_BY, T.CROSS, T.WINDOW}


def laid_out(select: str, dialect: str, indent: int, packed: bool) -> str:
    """Only spaces between tokens change. With `packed`, the columns share a line."""
    lines, start, margin = [], 0, indent
    for place, deeper, always in _breaks(Dialect.get_or_raise(dialect).tokenize(select), packed):
        if always or (select[place - 1] == " " and margin + place - start > _WIDTH):
            lines.append(" " * margin + select[start:place].rstrip(" "))
            start, margin = place, indent + deeper
    return "\n".join([*lines, " " * margin + select[start:]])


def _breaks(tokens: list[Token], packed: bool) -> Iterator[tuple[int, int, bool]]:
    """Where a line may start, how far it is indented, and whether one must start there."""
    depth, in_columns, kinds = 0, not packed, [token.token_type for token in tokens]
    in_where, margin = False, 0
    for i, (token, kind, before) in enumerate(zip(tokens[1:], kinds[1:], kinds, strict=False)):
        depth += (before in (T.L_PAREN, T.CASE)) - (before in (T.R_PAREN, T.END))
        is_table = kinds[i - 1] is T.FROM or kinds[i - 2 : i] == [T.LEFT, T.JOIN]
        if not packed and depth == 1 and is_table and (before, kind) == (T.L_PAREN, T.SELECT):
            depth, in_columns, margin = 0, True, margin + 2
            yield token.start, margin, True
        elif margin and not depth and kind is T.R_PAREN:
            depth, in_columns, in_where, margin = 1, False, False, margin - 2
            yield token.start, margin, True
        elif margin and not depth and kind in (T.UNION, T.SELECT):
            in_columns, in_where = kind is T.SELECT, False
            yield token.start, margin, True
        elif not depth and kind in _CLAUSES and before not in _CLAUSES:
            in_columns, in_where = False, kind is T.WHERE
            yield token.start, margin, True
        elif not depth and in_where and kind is T.AND:
            yield token.start, margin + 2, True
        elif not depth and in_columns and before in (T.SELECT, T.DISTINCT, T.COMMA):
            is_passed = margin and kinds[i + 2] is T.DOT and kinds[i + 4] in (T.COMMA, T.FROM)
            yield token.start, margin + 2, kind is not T.DISTINCT and not is_passed
        elif packed and (kind is T.UNION or (before is T.COMMA and kind in (T.L_PAREN, T.STRUCT))):
            yield token.start, margin + 2, False
        elif (
            (kind is T.WHEN and before is not T.CASE)
            or (kind is T.PLUS and before is T.END)
            or (kind is T.THEN and in_where)
        ):
            yield token.start, margin + 4, False
