"""Every operator, declared once. The order of declaration is the order in the docs."""

# isort: off
from fetchfe._expr.operators import arithmetic, logic, rows, keys, target, places, dates, holidays
from fetchfe._expr.operators import text, units, parts, words, word_score, shaping, encodings

__all__ = [
    "arithmetic",
    "dates",
    "encodings",
    "holidays",
    "keys",
    "logic",
    "parts",
    "places",
    "rows",
    "shaping",
    "target",
    "text",
    "units",
    "word_score",
    "words",
]
