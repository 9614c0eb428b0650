"""From rows of cells, whatever file they came from, to a matrix."""
