"""From an event log and a question to training rows."""
