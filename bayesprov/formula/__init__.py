"""Check a formula against the whitelist, and make its matrix of covariates."""
