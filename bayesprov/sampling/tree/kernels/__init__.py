"""The tree sampler's compiled parts. docs/sampler.md derives each of them."""
