"""A plan as a program for another runtime: SQL, or plain Python."""
