"""Exact fits of rows that arrive in pieces."""

from gramian._models.streams.accumulator import Accumulator

__all__ = ["Accumulator"]
