"""Check a table and encode it as arrays."""
