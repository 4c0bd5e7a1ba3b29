"""Discrepancy norms, maps and searches."""
