"""Many problems on the same rows, solved and certified in compiled code."""
