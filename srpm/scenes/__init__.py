"""Satellite and radar scenes: the expected ground, and what departs from it."""
