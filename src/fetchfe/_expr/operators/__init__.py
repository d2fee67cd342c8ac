"""Every operator, declared once. The order of declaration is the order in the docs."""

# ruff: noqa: F401, I001
from fetchfe._expr.operators import arithmetic, logic, rows, keys, target, places, dates, holidays
from fetchfe._expr.operators import text, units, parts, words, word_score, shaping, encodings
