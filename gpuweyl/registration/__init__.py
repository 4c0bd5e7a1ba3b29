"""Align images and stacks."""

from gpuweyl.registration.api import register
from gpuweyl.registration.result import Registration
from gpuweyl.registration.stabilization import build_reference, sample_indices, stabilize

__all__ = ["Registration", "build_reference", "register", "sample_indices", "stabilize"]
