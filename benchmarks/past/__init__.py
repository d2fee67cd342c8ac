"""Benchmarks of features from a row's past and from related tables."""
