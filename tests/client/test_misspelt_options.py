"""A misspelt keyword suggests any that the call takes, also those that only a service has."""

import pytest

import zscale


@pytest.mark.parametrize(
    ("call", "typed", "meant"),
    [
        ("fit", "mod", "mode"),
        ("fit", "methd", "method"),
        ("transform", "verison", "version"),
        ("inverse", "ouput", "output"),
        ("drift", "versio", "version"),
        ("add_version", "form_version", "from_version"),
    ],
)
def test_the_nearest_keyword_is_suggested(client, call, typed, meant):
    data = [] if call == "add_version" else [[1, 2]]
    with pytest.raises(zscale.InvalidOption, match=f"Did you mean '{meant}'"):
        getattr(client, call)("any", *data, **{typed: 1})
