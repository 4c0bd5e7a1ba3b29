"""Kernels for discrepancy maps and searches; docs/architecture.md explains how they fit together."""
