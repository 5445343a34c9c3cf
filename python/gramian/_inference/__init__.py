"""What follows from estimates: predictions, covariances, tests and diagnostics."""
