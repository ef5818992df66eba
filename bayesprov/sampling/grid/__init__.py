"""The grid sampler, for many indicators at one level."""
