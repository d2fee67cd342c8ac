"""Telling people what a search found: in the terminal, in a notebook and as a page."""
