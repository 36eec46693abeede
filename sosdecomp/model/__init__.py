"""A program as frozen, symbolic data."""
