"""Stochastic gradient descent."""

from gramian._sgd.model import SGD

__all__ = ["SGD"]
