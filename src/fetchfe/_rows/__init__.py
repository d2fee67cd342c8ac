"""The user's rows: their splits, their fingerprints, and what is wrong with them."""
