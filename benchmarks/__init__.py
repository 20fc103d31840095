"""Accuracy, run lengths and speed. Each module is a command that prints a table."""
