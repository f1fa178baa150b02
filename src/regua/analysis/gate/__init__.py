"""Whether a candidate may ship."""
