"""Cross-validation, permutation tests and subsets of columns, each as batches on one matrix."""
