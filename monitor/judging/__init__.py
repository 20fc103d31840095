"""Between decoded images and `srpm`: learning and judging under each preset."""
