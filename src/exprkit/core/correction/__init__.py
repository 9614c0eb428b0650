"""Removing what is not biology: the amount of a sample, drift, and batches."""
