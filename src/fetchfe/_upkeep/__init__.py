"""Measuring a plan on rows with a target, and renewing it on them."""
