"""Every export says what it makes of every step, even if that is a refusal."""

import pkgutil
from importlib import import_module

import pytest

from zscale import steps

EXPORTS = [
    "zscale.export.onnx.steps",
    "zscale.export.sklearn",
    "zscale.export.sql.steps",
    pytest.param("zscale.torch._transform", marks=pytest.mark.slow),
]


def concrete_kinds(kind):
    return set().union(*map(concrete_kinds, kind.__subclasses__())) or {kind}


@pytest.mark.parametrize("export", EXPORTS)
def test_each_step_has_a_translation(export):
    for module in pkgutil.walk_packages(steps.__path__, f"{steps.__name__}."):
        import_module(module.name)
    assert set(pytest.importorskip(export).TRANSLATIONS) == concrete_kinds(steps.Step)
