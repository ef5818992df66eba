"""The compiled parts that know nothing of a tree or a grid. docs/sampler.md derives them."""
