"""Kernels that find the neighbours of points, and put edges into rows."""
