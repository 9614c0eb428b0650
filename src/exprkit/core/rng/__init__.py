"""R's and Java's random generators, usable inside numba kernels."""
