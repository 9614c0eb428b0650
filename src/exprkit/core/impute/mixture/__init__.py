"""The default imputer: genes as draws from mixtures of multivariate t distributions, with a detection limit."""
