"""PyTorch's tensors as NumPy arrays."""

import sys
from typing import Any


def tensor_as_array(value: Any) -> Any:
    """A tensor's values as an array. Anything that is no tensor is returned as it is.

    NumPy itself refuses a tensor that requires gradients, is on another device, or has a type
    such as bfloat16. Those types become float32, which holds all their values.
    """
    torch = sys.modules.get("torch")  # no tensor can exist before its library is loaded
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if value.is_floating_point() and value.element_size() < 4 and value.dtype != torch.float16:
        value = value.float()
    return value.numpy(force=True)
