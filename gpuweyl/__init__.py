"""Find image patterns with Weyl's discrepancy norm, on NumPy or CuPy."""

from gpuweyl._backend.threads import get_num_threads, set_num_threads

__version__ = "0.1.0"

__all__ = ["get_num_threads", "set_num_threads"]
