"""How kernels are compiled and cached, and the arithmetic that they all share."""
