"""The decision process that a policy acts in."""
