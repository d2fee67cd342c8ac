"""Every operator, declared once. The order of declaration is the order in the docs."""

# isort: off
from fetchfe._expr.operators import arithmetic, logic, rows, keys, target, places, dates, holidays
from fetchfe._expr.operators import text, words, word_score, shaping, encodings

__all__ = [
    "arithmetic",
    "dates",
    "encodings",
    "holidays",
    "keys",
    "logic",
    "places",
    "rows",
    "shaping",
    "target",
    "text",
    "word_score",
    "words",
]
