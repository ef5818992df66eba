"""The compiled parts that both tuned samplers use. docs/sampler.md derives them."""
