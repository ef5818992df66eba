"""The provider models, their priors and their PyMC graph."""
