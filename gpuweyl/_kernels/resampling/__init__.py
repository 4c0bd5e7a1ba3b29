"""The kernels of registration: warp, shrink, vote on shifts, compare blocks, and take a step."""
