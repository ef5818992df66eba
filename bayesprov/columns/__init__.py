"""Read one column as numbers, labels or dates, however its cells were typed."""
