"""Solvers whose per-row state stays on a cluster's workers."""
