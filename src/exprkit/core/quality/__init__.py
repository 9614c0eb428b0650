"""Checks of samples: failures, outliers, duplicates, wrong classes, and what explains the main components."""
