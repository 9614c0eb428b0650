"""Algorithms on plain arrays. Nothing here knows of AnnData, pandas or files."""
