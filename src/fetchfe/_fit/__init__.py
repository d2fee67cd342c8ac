"""A whole fit: its options, its run, its checkpoint and its findings."""
