"""Breiman and Cutler's forests as R's randomForest 4.7 grows them: one random stream, so one tree after another."""
