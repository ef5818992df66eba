"""Read a table, validate it and encode it as arrays."""
