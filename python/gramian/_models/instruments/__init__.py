"""Two-stage least squares."""
