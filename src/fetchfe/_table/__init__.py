"""From frames to typed columns, and back."""
