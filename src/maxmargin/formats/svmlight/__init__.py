"""Data in the LIBSVM (svmlight) text format."""
