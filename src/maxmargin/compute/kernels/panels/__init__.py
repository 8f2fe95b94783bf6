"""Kernel values for rows with few nonzero entries: short ones, and sparse ones of any width."""
