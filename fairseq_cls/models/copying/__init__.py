"""A small network that points at its document, and copies or translates what it points at."""
