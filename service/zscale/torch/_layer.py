"""The PyTorch layer: the shapes of its tensors, its groups, its parameters and its state."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self, TypeAlias

import torch
from torch import Tensor, nn

from zscale.errors import Error, InvalidData, InvalidOption, listed
from zscale.export.categories import check_one_output_each
from zscale.export.labels import LabelColumn, accepts_unseen_groups
from zscale.export.stored_options import check_invertible
from zscale.io.labels import LabelIndex
from zscale.local.scaler import Scaler
from zscale.schema.axes import FEATURE_AXIS_HELP
from zscale.torch._state import (
    check_same_layout,
    decode_scaler,
    encode_scaler,
    stored_parameter,
    text_tensor,
    with_parameters,
)
from zscale.torch._transform import TensorTransform, as_type

Labels: TypeAlias = Tensor | Sequence[int | str]

_INT64_LABEL = re.compile("0|-?[1-9][0-9]{0,18}")
_PARAMETERS = ("gamma", "beta")


class Standardize(nn.Module):  # type: ignore[misc]
    """Applies a scaler to tensors that are laid out as its data was.

    Results have the input's device and float type; integers give PyTorch's default type. The
    statistics are never rounded, by `half()` or `to(dtype)` either. Missing values stay NaN unless
    the scaler fills them, and add nothing to gradients. A value outside a pre-transform's domain
    becomes NaN.

    Args:
        scaler: What `zscale.fit` or `Client.pull` returned.
        trainable: Whether gamma and beta are parameters. They start as the scaler's, and have an
            entry for each feature; with groups, a row of those for each of `labels`.

    Raises:
        InvalidOption: The scaler has categories or missing indicators.

    Attributes:
        features: The names of the features, in the order of the feature axis.
        labels: The groups' labels, as text. `indices` are positions in this list.

    Example:
        >>> layer = zscale.torch.Standardize(zscale.fit([[1, 10], [3, 30]]))
        >>> layer(torch.tensor([[4.0, 10.0]]))
        tensor([[ 2., -1.]])
    """

    _scaler: Scaler
    _seen_version: int  # of the digest buffer, which counts writes to it

    def __init__(self, scaler: Scaler, *, trainable: bool = False) -> None:
        super().__init__()
        if not isinstance(scaler, Scaler):
            raise InvalidOption("The layer takes a Scaler. Get one from zscale.fit or Client.pull.")
        self.trainable = trainable
        self._use(scaler, torch.device("cpu"))
        if trainable:
            for name in _PARAMETERS:
                self.register_parameter(name, nn.Parameter(_initial(scaler, name)))

    def forward(
        self,
        x: Tensor,
        groups: Tensor | None = None,
        *,
        labels: Labels | None = None,
        indices: Tensor | None = None,
    ) -> Tensor:
        """Standardize a tensor. A scaler with groups needs `labels` or `indices`.

        Args:
            x: The data, with just the features on its feature axis.
            groups: The same as `indices`, but refused if a label is a whole number that differs
                from its index.
            labels: Each sample's label: a tensor of whole numbers, or a list.
            indices: Each sample's index into the attribute `labels`. Where the scaler accepts an
                unseen group, -1 stands for one.

        Returns:
            A new tensor of the same shape.

        Raises:
            InvalidData: The shape does not fit the scaler, or a group is absent or unknown.
        """
        self.refresh()
        axes, values = self._features_last(x)
        rows = self._rows(values, groups, labels, indices)
        values = self._transform.forward(values, rows)
        if self.trainable:
            gamma, beta = self._gamma_and_beta(values, rows)
            values = _skipping_nan(lambda known: (known * gamma).add_(beta), values)
        return _laid_out_as(x, values, axes)

    def inverse(
        self,
        y: Tensor,
        groups: Tensor | None = None,
        *,
        labels: Labels | None = None,
        indices: Tensor | None = None,
    ) -> Tensor:
        """Bring a standardized tensor back to its units. The arguments are those of `forward`."""
        self.refresh()
        if not (self._is_invertible or self.trainable):
            check_invertible(self._scaler._fitted)
        axes, values = self._features_last(y)
        rows = self._rows(values, groups, labels, indices)
        values = self._transform.in_working_type(values)
        if self.trainable:
            gamma, beta = self._gamma_and_beta(values, rows)
            values = _skipping_nan(lambda known: (known - beta) / gamma, values)
        return _laid_out_as(y, self._transform.backward(values, rows), axes)

    def to_scaler(self) -> Scaler:
        """The scaler that the layer was made from or has loaded, with what it has learned."""
        self.refresh()
        names = _PARAMETERS if self.trainable else ()
        return with_parameters(self._scaler, {name: getattr(self, name) for name in names})

    def refresh(self) -> None:
        """Adopt the scaler that DistributedDataParallel has broadcast into the layer's buffers.

        Every call does this, except in compiled code. So call it between wrapping and compiling.
        """
        digest = self._buffers["_digest"]
        if torch.compiler.is_compiling():
            if torch.distributed.is_available() and torch.distributed.is_initialized():
                message = "The ranks' scalers differ. Call the layer's refresh() before compiling."
                torch._assert_async((digest == self._used_digest.to(digest.device)).all(), message)
        elif not digest.is_inference() and digest._version != self._seen_version:
            self._seen_version = digest._version
            if not digest.is_meta and not torch.equal(digest.cpu(), self._used_digest):
                # Averaging a model's buffers, as an EMA does, can garble the document.
                with suppress(Error):
                    self._scaler = self._checked(decode_scaler(self._document))
                self._use(self._scaler, self._transform.device)

    def extra_repr(self) -> str:
        return f"{self._scaler!r}, trainable={self.trainable}"

    def get_extra_state(self) -> Tensor:
        """The scaler's document, as a tensor because some checkpoint formats hold nothing else."""
        self.refresh()
        return self._used_document.clone()

    def set_extra_state(self, state: Tensor) -> None:
        if not torch.equal(state.cpu(), self._used_document):
            self._use(self._checked(decode_scaler(state)), self._transform.device)

    def _checked(self, saved: Scaler) -> Scaler:
        check_same_layout(saved, self._scaler)
        return saved

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """Load the state of a trainable or a frozen layer, whichever this one is."""
        if (key := f"{prefix}_extra_state") in state:
            self.refresh()
            self.set_extra_state(state[key])  # first, so that a conflict changes no parameter
            if self.trainable:
                for name in _PARAMETERS:
                    state.setdefault(prefix + name, _initial(self._scaler, name))
            else:
                saved = {n: state.pop(prefix + n) for n in _PARAMETERS if prefix + n in state}
                state[key] = encode_scaler(with_parameters(self._scaler, saved))
        super()._load_from_state_dict(state, prefix, *others)
        if self.trainable:  # `assign=True` may have brought parameters on another device
            self._move_to(self.gamma.device)

    def _apply(self, change: Callable[[Tensor], Tensor], *others: Any, **keywords: Any) -> Self:
        """`to`, `cuda` and `half` all call this. The statistics follow only a change of device."""
        self.refresh()
        super()._apply(change, *others, **keywords)
        self._move_to(change(torch.empty(0, device=self._transform.device)).device)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the scaler, and none of the private classes and tensors made from it."""
        self.refresh()
        derived = dict.fromkeys(("_transform", "_used_document", "_whole_labels", "_label_index"))
        return {**super().__getstate__(), **derived, "_buffers": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._use(self._scaler, self.gamma.device if self.trainable else torch.device("cpu"))

    def _move_to(self, device: torch.device) -> None:
        if _with_storage(device) != self._transform.device:
            self._use(self._scaler, device)
        else:  # `to_empty` and `to("meta")` discard the contents of buffers
            self._fill_buffers()

    @torch.inference_mode(False)  # type: ignore[untyped-decorator]
    def _use(self, scaler: Scaler, device: torch.device) -> None:
        """Precompute all that a call needs, as plain values that `torch.compile` can read."""
        fitted, device = scaler._fitted, _with_storage(device)
        check_one_output_each(fitted, "The PyTorch layer")
        gamma, beta = fitted.parameters.gamma, fitted.parameters.beta
        self._scaler, self.features, self.labels = scaler, scaler.features, list(fitted.label_rows)
        self._transform = TensorTransform(fitted, device, gamma_beta=not self.trainable)
        self._axis, self._rank = fitted.recipe.feature_axis, fitted.schema.rank
        self._axes, self._lengths = fitted.schema.feature_axes, fitted.schema.feature_shape
        self._pools_unseen = fitted.recipe.unseen_group == "pooled"
        self._accepts_unseen = accepts_unseen_groups(fitted)
        self._pooled_gamma, self._pooled_beta = gamma[:1].tolist(), beta[:1].tolist()
        self._is_invertible = bool(gamma.all())
        self._label_index = LabelIndex(self.labels, fitted.schema.matches_by_value)
        self._index_by_text = {label: index for index, label in enumerate(self.labels)}
        whole = _whole_labels(LabelColumn("groups", None, tuple(self.labels)))
        self._groups_are_ambiguous = any(label != index for label, index in whole)
        self._whole_labels = torch.tensor(whole, device=device).T.contiguous() if whole else None
        self._used_document = encode_scaler(scaler)
        self._used_digest = text_tensor(fitted.digest.encode())
        self._fill_buffers()

    @torch.inference_mode(False)  # type: ignore[untyped-decorator]
    def _fill_buffers(self) -> None:
        """The buffers exist so that DistributedDataParallel gives every rank the same scaler."""
        for name, used in (("_document", self._used_document), ("_digest", self._used_digest)):
            self.register_buffer(name, used.to(self._transform.device, copy=True), persistent=False)
        self._seen_version = self._digest._version

    def _features_last(self, x: Tensor) -> tuple[tuple[int, ...], Tensor]:
        """The feature axes, and the data with those as one last axis. One feature needs none."""
        if self._axes:
            return self._axes, self._with_axes_merged(x)
        if len(self.features) == 1:
            return (), x.unsqueeze(-1)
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
        return (axis % rank,), x if axis % rank == rank - 1 else x.movedim(axis, -1)

    def _with_axes_merged(self, x: Tensor) -> Tensor:
        axes = self._axes
        if x.dim() != self._rank or tuple(x.shape[axis] for axis in axes) != self._lengths:
            raise InvalidData(
                f"A tensor has the shape {list(x.shape)}; expected {self._rank} axes, with the "
                f"lengths {list(self._lengths)} on the feature axes {list(axes)}."
            )
        return x.movedim(axes, tuple(range(-len(axes), 0))).flatten(-len(axes))

    def _rows(
        self, values: Tensor, groups: Tensor | None, labels: Labels | None, indices: Tensor | None
    ) -> Tensor | None:
        """Each sample's checked index, shaped to broadcast over all but the feature axis."""
        given = (groups is not None) + (labels is not None) + (indices is not None)
        if not self.labels:
            if given and not self._pools_unseen:
                raise InvalidOption("The call has groups, but the scaler has none. Leave them out.")
            return None
        if given > 1:
            raise InvalidOption("Pass only one of 'groups', 'labels' and 'indices'.")
        if groups is not None and self._groups_are_ambiguous:
            raise InvalidOption(
                f"The labels {listed(self.labels)} are numbers that differ from their indices, so "
                "'groups' could mean either. Pass labels= for the labels themselves, or indices= "
                "for positions in the layer's 'labels'."
            )
        if not given and not self._pools_unseen:
            raise InvalidData(
                "Each sample needs a group. Pass labels= or indices=, or use "
                "derive(unseen_group='pooled') for the statistics of all rows."
            )
        if labels is not None:
            rows = self._indices_of(labels, values)
        else:
            indices = groups if indices is None else indices
            rows = _integer_per_sample(-1 if indices is None else indices, values)
        are_known = (
            (rows >= (-1 if self._accepts_unseen else 0)) & (rows < len(self.labels))
        ).all()
        if torch.compiler.is_compiling() or rows.is_meta:  # the values cannot be read here
            torch._assert_async(are_known, "A sample is in none of the layer's groups")
        elif not are_known:
            raise InvalidData(
                f"A sample is in none of the layer's groups. Its labels are {listed(self.labels)}, "
                f"with the indices 0 to {len(self.labels) - 1}."
            )
        return rows.reshape(-1, *[1] * (values.dim() - 2))

    def _indices_of(self, labels: Labels, values: Tensor) -> Tensor:
        """The index of each label, or -1 for an unseen one."""
        if isinstance(labels, list | tuple):
            cells = [each.item() if hasattr(each, "item") else each for each in labels]
            texts = map(self._label_index.resolve, cells)
            unlabelled = -1 if self._pools_unseen else len(self.labels)  # which is refused
            found = [self._index_by_text.get(text, -1) if text else unlabelled for text in texts]
            return _integer_per_sample(torch.tensor(found, dtype=torch.int64), values)
        if self._whole_labels is None:
            raise InvalidData(
                f"The labels {listed(self.labels)} are not whole numbers. Pass labels= as a list, "
                "or indices=."
            )
        numbers = _integer_per_sample(labels, values).contiguous()
        known, indices = self._whole_labels.to(numbers.device)
        positions = torch.searchsorted(known, numbers).clamp(max=len(known) - 1)
        return torch.where(known[positions] == numbers, indices[positions], -1)

    def _gamma_and_beta(self, values: Tensor, rows: Tensor | None) -> tuple[Tensor, Tensor]:
        gamma, beta = self.gamma.to(values), self.beta.to(values)
        if rows is None:
            return gamma, beta
        if self._accepts_unseen:
            gamma = torch.cat([gamma, gamma.new_tensor(self._pooled_gamma)])
            beta = torch.cat([beta, beta.new_tensor(self._pooled_beta)])
        return gamma[rows], beta[rows]


def _initial(scaler: Scaler, name: str) -> Tensor:
    return torch.tensor(stored_parameter(scaler, name), dtype=torch.get_default_dtype())


def _with_storage(device: torch.device) -> torch.device:
    """The statistics stay on the CPU while the model is on the meta device, which holds no data."""
    return torch.device("cpu") if device.type == "meta" else device


def _whole_labels(column: LabelColumn) -> list[tuple[int, int]]:
    """Each label that is an int64, with its index, in ascending order."""
    by_value = {int(number): i for number, i in column.by_number().items() if number.is_integer()}
    exact = {int(text): i for i, text in enumerate(column.labels) if _INT64_LABEL.fullmatch(text)}
    return sorted(pair for pair in (by_value | exact).items() if -(2**63) <= pair[0] < 2**63)


def _integer_per_sample(given: Any, values: Tensor) -> Tensor:
    """Check that there is an integer for each sample, or a single one for all."""
    count = values.shape[0] if values.dim() > 1 else 1
    if not (isinstance(given, list | tuple) and any(isinstance(each, str) for each in given)):
        numbers = torch.as_tensor(given, device=values.device)
        is_integer = not numbers.is_floating_point() and numbers.dtype != torch.bool
        if is_integer and (not numbers.dim() or numbers.shape == (count,)):
            return numbers.long().reshape(-1)
    raise InvalidData(
        f"Expected {count} labels or indices, one for each sample, as integers. Pass labels that "
        "are text as a list, in labels=."
    )


def _skipping_nan(function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """Apply a function of the parameters so that missing values do not make their gradients NaN."""
    # A sum is a quick check for NaN, but would stall a GPU and break a compiled graph.
    is_quick = values.is_cpu and not torch.compiler.is_compiling()
    if not torch.is_grad_enabled() or (is_quick and not values.detach().sum().isnan()):
        return function(values)
    is_missing = values.isnan()
    return torch.where(is_missing, torch.nan, function(torch.where(is_missing, 0, values)))


def _laid_out_as(given: Tensor, values: Tensor, axes: tuple[int, ...]) -> Tensor:
    """The results with the input's shape and float type."""
    dtype = given.dtype
    values = as_type(values, dtype if dtype.is_floating_point else torch.get_default_dtype())
    if not axes:
        return values.reshape(given.shape)
    if len(axes) > 1:
        values = values.unflatten(-1, [given.shape[axis] for axis in axes])
        return values.movedim(tuple(range(-len(axes), 0)), axes)
    if given.dim() == 1:  # one row, to which a group gives an axis of samples
        return values.reshape(-1)
    return values if axes[0] == given.dim() - 1 else values.movedim(-1, axes[0])
