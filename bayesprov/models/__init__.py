"""The model classes, their priors and their PyMC graph."""
