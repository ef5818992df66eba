"""The PyMC model, which defines the posterior that every sampler draws from."""
