"""The layer: the shapes and types of its tensors, its parameters, and its state."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from zscale.errors import Conflict, InvalidData, InvalidOption, listed
from zscale.local.scaler import Scaler
from zscale.schema.axes import FEATURE_AXIS_HELP
from zscale.schema.names import flagged
from zscale.stats.moments import Floats
from zscale.torch._steps import as_type
from zscale.torch._transform import TensorTransform

_PARAMETERS = ("gamma", "beta")


class Standardize(nn.Module):  # type: ignore[misc]
    """Applies a scaler to tensors that are laid out as its data was.

    Results have the input's device and float type; integers give PyTorch's default type. The
    statistics are never rounded, by `half()` or `to(dtype)` either. Missing values stay NaN unless
    the scaler fills them, and a value outside a pre-transform's domain becomes NaN.

    Args:
        scaler: What `zscale.fit` or `Client.pull` returned.
        trainable: Whether gamma and beta are parameters. They start as the scaler's, and have an
            entry for each feature; with groups, a row of those for each of `labels`.

    Attributes:
        features: The names of the features, in the order of the feature axis.
        labels: The groups' labels, as text. `groups` are indices into this list.

    Example:
        >>> layer = zscale.torch.Standardize(zscale.fit([[1, 10], [3, 30]]))
        >>> layer(torch.tensor([[4.0, 10.0]]))
        tensor([[ 2., -1.]])
    """

    _scaler: Scaler

    def __init__(self, scaler: Scaler, *, trainable: bool = False) -> None:
        super().__init__()
        if not isinstance(scaler, Scaler):
            raise InvalidOption("The layer takes a Scaler. Get one from zscale.fit or Client.pull.")
        self.trainable = trainable
        self.features, self.labels = scaler.features, list(scaler._fitted.label_rows)
        self._use(scaler, torch.device("cpu"))
        if trainable:
            for name in _PARAMETERS:
                start = torch.tensor(_stored(scaler, name), dtype=torch.get_default_dtype())
                self.register_parameter(name, nn.Parameter(start))

    def forward(self, x: Tensor, groups: Tensor | None = None) -> Tensor:
        """Standardize a tensor.

        Args:
            x: The data, with just the features on its feature axis.
            groups: For a scaler with groups, each sample's index into `labels`. Where the scaler
                accepts an unseen group, -1 stands for one.

        Returns:
            A new tensor of the same shape.

        Raises:
            InvalidData: The shape does not fit the scaler, or a group is absent or unknown.
        """
        axis, values = self._features_last(x)
        rows = self._rows(groups, values)
        values = self._transform.forward(values, rows)
        if self.trainable:
            gamma, beta = self._learned_like(values, rows)
            values = (values * gamma).add_(beta)
        return _laid_out_as(x, values, axis)

    def inverse(self, y: Tensor, groups: Tensor | None = None) -> Tensor:
        """Bring a standardized tensor back to its units. The arguments are those of `forward`."""
        if self._without_inverse and not self.trainable:
            raise InvalidOption(
                f"gamma is 0 for {self._without_inverse}, which maps every value to beta, so "
                "there is no inverse. Leave the feature out with derive(exclude=...)."
            )
        axis, values = self._features_last(y)
        rows = self._rows(groups, values)
        values = self._transform.in_working_type(values)
        if self.trainable:
            gamma, beta = self._learned_like(values, rows)
            values = (values - beta) / gamma
        return _laid_out_as(y, self._transform.backward(values, rows), axis)

    def to_scaler(self) -> Scaler:
        """The scaler that the layer was made from or has loaded, with what it has learned."""
        names = _PARAMETERS if self.trainable else ()
        return _with_learned(self._scaler, {name: getattr(self, name) for name in names})

    def extra_repr(self) -> str:
        return f"{self._scaler!r}, trainable={self.trainable}"

    def get_extra_state(self) -> Tensor:
        """The scaler's document, as a tensor because some checkpoint formats hold nothing else."""
        return torch.frombuffer(bytearray(self._scaler.to_json().encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        scaler = Scaler.from_json(state.to("cpu", torch.uint8).numpy().tobytes())
        for kind, saved, own in (
            ("features", scaler.features, self.features),
            ("labels", list(scaler._fitted.label_rows), self.labels),
        ):
            if saved != own:
                raise Conflict(
                    f"The saved layer has the {kind} {listed(saved)}, but this one has "
                    f"{listed(own)}. Make it from a scaler with the same."
                )
        self._use(scaler, self._transform.device)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """Either of the two layers may be trainable. The scaler is checked before all else."""
        if (key := f"{prefix}_extra_state") in state:
            self.set_extra_state(state[key])
            if self.trainable:
                for name in _PARAMETERS:
                    state.setdefault(prefix + name, torch.tensor(_stored(self._scaler, name)))
            else:
                saved = {n: state.pop(prefix + n) for n in _PARAMETERS if prefix + n in state}
                self._scaler = _with_learned(self._scaler, saved)
                state[key] = self.get_extra_state()
        super()._load_from_state_dict(state, prefix, *others)

    def _apply(self, change: Callable[[Tensor], Tensor], *others: Any, **keywords: Any) -> Self:
        """`to`, `cuda` and `half` all come here. The statistics follow only a change of device."""
        device = change(torch.empty(0, device=self._transform.device)).device
        if device != self._transform.device:
            self._use(self._scaler, device)
        super()._apply(change, *others, **keywords)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the scaler's document, and none of the private classes made from it."""
        return {**super().__getstate__(), "_transform": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._use(self._scaler, self.gamma.device if self.trainable else torch.device("cpu"))

    def _use(self, scaler: Scaler, device: torch.device) -> None:
        """Work out all that a call needs, as plain values that `torch.compile` can read."""
        fitted = scaler._fitted
        gamma, beta = fitted.parameters.gamma, fitted.parameters.beta
        self._scaler = scaler
        self._transform = TensorTransform(fitted, device, gamma_beta=not self.trainable)
        self._axis, self._rank = fitted.recipe.feature_axis, fitted.schema.rank
        self._pools_unseen = fitted.recipe.unseen_group == "pooled"
        # With shared statistics, a group without a gamma of its own simply has the shared one.
        self._accepts_unseen = self._pools_unseen or not fitted.labels
        self._pooled_gamma, self._pooled_beta = gamma[:1].tolist(), beta[:1].tolist()
        self._without_inverse = "" if gamma.all() else flagged(self.features, ~gamma.all(axis=0))

    def _features_last(self, x: Tensor) -> tuple[int | None, Tensor]:
        """The axis of the features, and a view with it last. One feature needs no axis."""
        if len(self.features) == 1:
            return None, x.unsqueeze(-1)
        rank, axis = x.dim(), self._axis
        is_as_fitted = rank > 2 if self._rank is None else rank == self._rank
        if axis is None or not (is_as_fitted or axis == -1) or not -rank <= axis < rank:
            if not 1 <= rank <= 2:
                raise InvalidData(
                    f"The scaler does not say where a tensor of shape {list(x.shape)} has its "
                    f"features. Fit such data with 'feature_axis', {FEATURE_AXIS_HELP}; or for the "
                    "last axis, use derive(feature_axis=-1)."
                )
            axis = -1
        if x.shape[axis] != len(self.features):
            raise InvalidData(
                f"A tensor of shape {list(x.shape)} has {x.shape[axis]} values on axis {axis}; "
                f"expected {len(self.features)}, for the features {listed(self.features)}."
            )
        return axis % rank, x if axis % rank == rank - 1 else x.movedim(axis, -1)

    def _rows(self, groups: Tensor | None, values: Tensor) -> Tensor | None:
        """The checked indices, shaped to broadcast over all but the feature axis."""
        if not self.labels:
            if groups is not None and not self._pools_unseen:
                raise InvalidOption("The call has groups, but the scaler has none. Leave them out.")
            return None
        if groups is None and not self._pools_unseen:
            raise InvalidData(
                "Each sample needs a group. Pass their indices into the layer's 'labels', or use "
                "derive(unseen_group='pooled') for the statistics of all rows."
            )
        if isinstance(groups, list | tuple) and any(isinstance(each, str) for each in groups):
            raise InvalidData("'groups' has labels. Pass their indices into the layer's 'labels'.")
        rows = torch.as_tensor([-1] if groups is None else groups, device=values.device)
        count = values.shape[0] if values.dim() > 1 else 1
        is_integer = not rows.is_floating_point() and rows.dtype != torch.bool
        if not is_integer or (groups is not None and rows.dim() and rows.shape != (count,)):
            raise InvalidData(f"'groups' should be {count} integers, one for each sample.")
        rows, lowest = rows.long(), -1 if self._accepts_unseen else 0
        are_known = ((rows >= lowest) & (rows < len(self.labels))).all()
        if torch.compiler.is_compiling() or rows.is_meta:  # the values are not there to be read
            torch._assert_async(are_known, "'groups' has an index that is not among the labels")
        elif not are_known:
            raise InvalidData(
                f"'groups' should be indices into 'labels', {lowest} to {len(self.labels) - 1}."
            )
        return rows.reshape(-1, *[1] * (values.dim() - 2))

    def _learned_like(self, values: Tensor, rows: Tensor | None) -> tuple[Tensor, Tensor]:
        gamma, beta = self.gamma.to(values), self.beta.to(values)
        if rows is None:
            return gamma, beta
        if self._accepts_unseen:
            gamma = torch.cat([gamma, gamma.new_tensor(self._pooled_gamma)])
            beta = torch.cat([beta, beta.new_tensor(self._pooled_beta)])
        return gamma[rows], beta[rows]


def _laid_out_as(given: Tensor, values: Tensor, axis: int | None) -> Tensor:
    dtype = given.dtype
    values = as_type(values, dtype if dtype.is_floating_point else torch.get_default_dtype())
    if axis is None:
        return values.reshape(given.shape)
    if given.dim() == 1:  # one row, to which a group gives an axis of samples
        return values.reshape(-1)
    return values if axis == given.dim() - 1 else values.movedim(-1, axis)


def _stored(scaler: Scaler, name: str) -> Floats:
    """The scaler's gamma or beta, in the shape of the parameter."""
    fitted = scaler._fitted
    shape = 1 + len(fitted.label_rows), len(fitted.features)
    table = np.broadcast_to(getattr(fitted.parameters, name), shape)
    return table[1:] if fitted.label_rows else table[0]


def _with_learned(scaler: Scaler, parameters: dict[str, Tensor]) -> Scaler:
    """The scaler with these parameters. An entry that was only rounded keeps its exact value."""
    options: dict[str, Any] = {}
    for name, parameter in parameters.items():
        learned, stored = parameter.detach().cpu(), torch.tensor(_stored(scaler, name))
        is_kept = (learned == stored.to(learned)) | (learned == stored.float().to(learned))
        if not is_kept.all():
            values = torch.where(is_kept, stored, learned.double()).tolist()
            if labels := scaler._fitted.label_rows:
                options[f"group_{name}"] = dict(zip(labels, values, strict=True))
            else:
                options[name] = values
    return scaler.derive(**options) if options else scaler
