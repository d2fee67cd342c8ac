"""Folds, metrics, models, and the rungs of the ladder of scorers."""
