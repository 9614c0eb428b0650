"""Making samples comparable: library sizes, distributions and batches."""
