"""Sample sheets: reading them, and joining them to a matrix by name."""
