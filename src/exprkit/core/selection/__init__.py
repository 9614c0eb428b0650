"""Scoring genes by how well they tell classes apart, and choosing a signature from the scores."""
