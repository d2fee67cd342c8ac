"""The user's rows, checked and divided."""
