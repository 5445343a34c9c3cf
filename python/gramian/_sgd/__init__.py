"""Stochastic gradient descent."""

from gramian import _sparse as sparse
from gramian._sgd.model import SGD

__all__ = ["SGD", "sparse"]
