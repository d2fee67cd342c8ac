"""The attention policy, its training by PPO, and its file."""
