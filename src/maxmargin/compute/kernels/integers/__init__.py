"""Kernel values for long dense rows, from products of 16-bit integers."""
