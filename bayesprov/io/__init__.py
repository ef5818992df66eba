"""Read a file as a DataFrame."""
