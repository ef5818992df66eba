"""Arrays in, draws out."""
