"""Hide small counts, and all from which they could be worked out."""
