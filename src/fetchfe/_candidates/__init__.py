"""Candidates in bulk: rows of an integer array until they reach the shortlist."""
