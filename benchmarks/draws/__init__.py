"""How much of the best available gain a policy reaches in so many draws."""
