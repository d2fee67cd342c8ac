"""The search: propose, screen, choose, learn."""
