"""Tanimoto's kernel: a ratio of inner products, which for rows of bits are counts."""
