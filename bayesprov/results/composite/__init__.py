"""The fit of a `CompositeModel`."""
