"""Every operator, declared once. The order of declaration is the order in the docs."""

# isort: off
from fetchfe._expr.operators import arithmetic, logic, rows, keys, target, dates, text, shaping
from fetchfe._expr.operators import encodings

__all__ = ["arithmetic", "dates", "encodings", "keys", "logic", "rows", "shaping", "target", "text"]
