"""Integral images of whole pictures, and their norms, on the CPU. A GPU uses array code."""
