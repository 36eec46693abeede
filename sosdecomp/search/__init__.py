"""Local searches on plain arrays."""
