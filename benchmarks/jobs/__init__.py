"""The jobs of the survey, by subject."""
