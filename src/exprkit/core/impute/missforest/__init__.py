"""missForest (Stekhoven and Bühlmann 2012) on a random forest that repeats the draws and sums of ranger."""
