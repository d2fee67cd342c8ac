"""Reading and writing data files as batches of Arrow columns."""
