"""The user's model measures what a search finds, on rows that the search did not see."""
