"""The user's own model decides on a feature set, and measures its gain."""
