"""The stored versions of a stream's baseline: making them, using them and adding to them."""
