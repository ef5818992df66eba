"""The compiled parts of the tuned sampler. docs/sampler.md derives each of them."""
