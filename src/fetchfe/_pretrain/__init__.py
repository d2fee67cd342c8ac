"""Training a policy across tables: by imitation, then by PPO."""
