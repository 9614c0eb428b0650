"""Imputation algorithms. Rows are the units that borrow from each other (genes); columns are variables."""
