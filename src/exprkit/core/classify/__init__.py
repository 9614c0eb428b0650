"""The default classifier, the scoring of held-out predictions, and the likeness of new samples to old ones."""
