"""Expressions, and the operators that they are made of."""

from fetchfe._expr import operators as operators  # importing the declarations fills the registry
