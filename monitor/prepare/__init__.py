"""What a preset does to a decoded image before `srpm` sees it."""
