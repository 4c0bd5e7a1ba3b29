"""Kernels for discrepancy maps and searches. docs/architecture.md shows how they fit."""
