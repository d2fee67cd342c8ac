"""Benchmarks of fetchfe, each run as `python -m benchmarks.NAME`."""
