"""The apostrophe that keeps a spreadsheet from running a text file's cell as a formula.

Text that already has apostrophes before a formula gets one more, so that reading undoes writing.
"""

import pyarrow as pa
import pyarrow.compute as pc

# Some spreadsheets also take the full-width forms of these characters.
_EQUALS = r"[=\x{ff1d}]"
_SIGN = r"[-+@\x{ff0b}\x{ff0d}\x{ff20}]"
_OPERATOR = r"[-+*/^&=<>(\[{!|:\x{ff08}]"
_CELL = r"\$?[a-z]{1,3}\$?\d+"
# After a sign, words and digits alone neither compute nor call anything.
_FORMULA = rf"(?is)^'*\s*({_EQUALS}.|{_SIGN}.*{_OPERATOR}|[-+]\s*{_CELL}\s*$)"
_HARMLESS = r"(?i)^'*\s*([-+][\d.,]+e[-+]\d+\s*|[^\pL\pN]*)$"  # such as -1e-05, or +/-


def is_formula(cells: pa.Array) -> pa.Array:
    formula, harmless = (pc.match_substring_regex(cells, p) for p in (_FORMULA, _HARMLESS))
    return pc.and_not(formula, harmless)


def added(cells: pa.Array) -> pa.Array:
    return pc.if_else(is_formula(cells), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def removed(cells: pa.Array) -> pa.Array:
    marked = pc.starts_with(cells, "'")
    if not pc.any(marked).as_py():
        return cells
    return pc.if_else(pc.and_(marked, is_formula(cells)), pc.utf8_slice_codeunits(cells, 1), cells)
