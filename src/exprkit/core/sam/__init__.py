"""Significance analysis of microarrays (Tusher, Tibshirani and Chu 2001), with the numbers of R's samr."""
