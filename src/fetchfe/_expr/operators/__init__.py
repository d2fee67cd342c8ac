"""Every operator, declared once. The order of declaration is the order in the docs."""

# ruff: noqa: I001
from fetchfe._expr.operators import arithmetic, logic, rows, keys, target, dates, text, shaping

__all__ = ["arithmetic", "dates", "keys", "logic", "rows", "shaping", "target", "text"]
