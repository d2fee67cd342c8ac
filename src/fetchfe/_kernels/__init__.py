"""Compiled code on plain arrays."""
