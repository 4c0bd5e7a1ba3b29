"""Kernels that read images between their pixels: to warp, compare and shrink them."""
