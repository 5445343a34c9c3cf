"""The public models, and the calls that fit them."""
