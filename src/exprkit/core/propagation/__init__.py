"""Labels from a few known samples, spread over a graph of all samples."""
