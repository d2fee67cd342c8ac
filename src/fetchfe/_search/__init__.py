"""The search: its environment, its loop, its budget and the choice of the result."""
