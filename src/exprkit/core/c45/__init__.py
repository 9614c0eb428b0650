"""C4.5 decision trees that equal those of Weka's J48. Rows are the cases to classify; attributes describe them."""
