"""Namespaces, devices, threads and compilers: all that differs between NumPy and CuPy."""
