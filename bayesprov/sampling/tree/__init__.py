"""The tree sampler, for patient rows, covariates and several levels."""
