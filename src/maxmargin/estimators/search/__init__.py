"""Estimators that choose C and γ: splitters, scorers and `cv_results_`."""
