"""Checks on users' arrays and parameters."""
