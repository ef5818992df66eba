"""Fits, and the tables made from their draws."""
