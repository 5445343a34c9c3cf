"""Stochastic gradient descent."""

from gramian._models.sgd.model import SGD

__all__ = ["SGD"]
