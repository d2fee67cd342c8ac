"""A row's past: the tables that are linked to the main one, and statistics of their rows."""
