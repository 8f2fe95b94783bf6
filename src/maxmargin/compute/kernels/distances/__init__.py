"""Kernels of the form exp(−γ Σ d(x_l, z_l)), for distances d that no inner product gives."""
