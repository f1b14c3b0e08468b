"""The base of all options models: how they are parsed, and how a refusal is worded."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any, Self, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from zscale.errors import InvalidOption, quoted
from zscale.io.array_batch import tensor_as_array

_MOST_SUGGESTIONS = 3
_DEFAULTS: dict[type, "Options"] = {}  # validating no options takes a tenth of a one-row transform


class Options(BaseModel):
    """Parsed strictly, so that `true` is never 1. An option that is null counts as not given."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any], beside: Collection[str] = ()) -> Self:
        """Validate options. `beside` has the call's other arguments, to suggest for a typo."""
        if not given and (defaults := _DEFAULTS.get(cls)):
            return cast(Self, defaults)
        fields = cls.__pydantic_fields__
        values = {
            name: value.item() if isinstance(value, np.generic) else tensor_as_array(value)
            for name, value in given.items()
            if value is not None or name not in fields
        }
        try:
            options = cls.model_validate(values)
        except ValidationError as error:
            raise InvalidOption(cls._explain(error, values, beside)) from None
        if not given:
            _DEFAULTS[cls] = options
        return options

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that the caller set."""
        chosen = self.__pydantic_fields_set__
        if chosen.isdisjoint(names):
            return {}
        return {name: getattr(self, name) for name in names if name in chosen}

    @classmethod
    def _explain(
        cls, error: ValidationError, values: Mapping[str, Any], beside: Collection[str]
    ) -> str:
        faults = error.errors(include_url=False)
        # A misspelt name is the likeliest reason for any other fault.
        fault = next(
            (candidate for candidate in faults if candidate["type"] == "extra_forbidden"), faults[0]
        )
        reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        reason = reason.removesuffix(".")
        if not fault["loc"]:
            return f"{reason[0].upper()}{reason[1:]}."
        name = str(fault["loc"][0])
        if fault["type"] == "missing" and len(fault["loc"]) == 1:
            return f"The option {name!r} is required."
        if name not in cls.__pydantic_fields__:
            suggestion = _suggestion(name, [*cls.__pydantic_fields__, *beside])
            return f"Unknown option {quoted(name)}. {suggestion}"
        return f"The option {name!r} cannot be {quoted(values.get(name))}: {reason}."


def _suggestion(unknown: str, known: list[str]) -> str:
    """A sentence with the few known names that are most like an unknown one."""
    spelling = unknown[:100].lower()
    if close := difflib.get_close_matches(spelling, known, _MOST_SUGGESTIONS):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    if not known:
        return "This call takes no options."
    nearest = difflib.get_close_matches(spelling, known, _MOST_SUGGESTIONS, cutoff=0)
    return f"The nearest options are {', '.join(map(repr, nearest))}."
