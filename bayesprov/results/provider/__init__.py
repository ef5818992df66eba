"""The fit of a `ProviderModel`."""
