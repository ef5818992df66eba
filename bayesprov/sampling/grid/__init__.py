"""The grid sampler, for one level and any number of strata and periods."""
