"""A scaler as a layer of a PyTorch model. Needs PyTorch, which zscale does not install."""

from zscale.torch._layer import Standardize

__all__ = ["Standardize"]

Standardize.__module__ = __name__  # so that pickles refer to the public module
