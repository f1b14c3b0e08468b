"""Pre-transforming samples before they are measured, and naming values that have no result."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import FLOAT64
from zscale.options import Recipe
from zscale.schema.samples import Flags, Samples
from zscale.steps import Chain
from zscale.steps.apply import apply
from zscale.steps.pre_transforms import PRE_TRANSFORMS, PreTransform


def pre_transform_chains(recipe: Recipe, features: Sequence[str]) -> list[Chain]:
    """Chains that hold the pre-transforms alone. There are none if no feature has one."""
    powers = np.full((1, len(features)), np.nan)
    by_name: dict[str | None, list[int]] = {}
    sets = recipe.feature_sets(features)
    if not any(in_force.pre_transform for in_force in sets):
        return []
    for in_force, indices in sets.items():
        powers[0, indices] = in_force.power
        by_name.setdefault(in_force.pre_transform, []).extend(indices)
    chains = []
    for name, indices in by_name.items():
        indices.sort()
        steps = [] if name is None else [PRE_TRANSFORMS[name](powers[:, indices], np.zeros((1, 1)))]
        chains.append(Chain(indices, steps))
    return chains


def values_outside_domains(
    chains: Sequence[Chain], values: NDArray[Any]
) -> Iterator[tuple[Flags, str]]:
    """For each pre-transform: where it cannot take a value, and how a sentence on that ends."""
    for chain, step in _with_pre_transforms(chains):
        complaint = (
            f", but the 'pre_transform' {step.name!r} takes only {step.domain}. Mend the value, "
            "list it in 'missing_values', or fit with 'yeo_johnson' or 'asinh', which take any."
        )
        outside = step.outside_domain(values[..., chain.features])
        yield _among_all(outside, chain, values.shape), complaint


def refuse_outside_ranges(chains: Sequence[Chain], samples: Samples, values: NDArray[Any]) -> None:
    """Raise for a standardized value that no value of the data would have given."""
    for chain, step in _with_pre_transforms(chains):
        later = [Chain(range(len(chain.features)), chain.steps[1:])]
        unscaled = apply(
            later, "backward", values[..., chain.features], samples.groups, FLOAT64
        ).values
        if samples.groups is not None:
            step = step.for_samples(samples.groups.reshape(-1, *[1] * (values.ndim - 2)))
        with np.errstate(all="ignore"):
            outside = step.outside_range(unscaled)
        samples.refuse(
            _among_all(outside, chain, values.shape),
            f", which the 'pre_transform' {step.name!r} cannot have produced, so it has no "
            "inverse. Check the version, gamma and beta, or bound the values first.",
        )


def _with_pre_transforms(chains: Sequence[Chain]) -> Iterator[tuple[Chain, PreTransform]]:
    for chain in chains:
        if chain.steps and isinstance(step := chain.steps[0], PreTransform):
            yield chain, step


def _among_all(flags: Flags | None, chain: Chain, shape: tuple[int, ...]) -> Flags:
    """Flags for a chain's features, as flags for all the features."""
    widened = np.zeros(shape, np.bool_)
    if flags is not None:
        widened[..., chain.features] = flags
    return widened
