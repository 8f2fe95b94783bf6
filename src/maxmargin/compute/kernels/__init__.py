"""Kernel functions, and the ways to compute their matrices."""
