"""Training a policy across tables: by imitating the screen, then by PPO."""
