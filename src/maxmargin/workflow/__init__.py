"""Whole jobs on data files: train, cross-validate, tune, predict, evaluate. None prints."""
