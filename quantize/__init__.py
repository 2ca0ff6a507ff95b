"""Float graphs to integer graphs."""
