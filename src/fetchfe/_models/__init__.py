"""The user's model and metric, the proxies that stand in for them, and the workers."""
