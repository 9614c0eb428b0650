"""Linear models for each gene, with moderated variances: limma's statistics."""
