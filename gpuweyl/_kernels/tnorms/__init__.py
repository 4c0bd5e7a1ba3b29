"""The t-norms' formulas, which run as one fused loop on the CPU and as array code elsewhere."""
