"""Exact draws by monotone coupling from the past, after Huber."""
