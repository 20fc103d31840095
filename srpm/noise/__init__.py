"""How good frames vary: learned from a baseline, from a pair, or by season."""
