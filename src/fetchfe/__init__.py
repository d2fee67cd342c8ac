"""Automated feature engineering."""
