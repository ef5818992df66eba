"""The tree sampler, for any levels and a few strata."""
