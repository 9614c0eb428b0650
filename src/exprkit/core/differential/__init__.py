"""Tests of differential genes for any linear design."""
