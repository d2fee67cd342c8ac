"""Fitted features, and their file."""
