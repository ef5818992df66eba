"""The compiled moves of the grid sampler. docs/grid-sampler.md derives them."""
