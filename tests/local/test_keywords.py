import copy
import pickle

import pytest

from zscale.client.keywords import PublishKeywords, ServiceDriftKeywords, ServiceTransformKeywords
from zscale.local import keywords
from zscale.options import (
    DenormalizeOptions,
    DeriveOptions,
    DriftOptions,
    FitOptions,
    InverseOptions,
    MethodOptions,
    NormalizeOptions,
    TransformOptions,
)
from zscale.options.service import PublishOptions, ServiceDriftOptions, ServiceTransformOptions
from zscale.sklearn import LocalStandardizer, Standardizer

NOT_KEYWORDS = {"warnings"}


@pytest.mark.parametrize(
    ("typed", "model"),
    [
        (keywords.FitKeywords, FitOptions),
        (keywords.TransformKeywords, TransformOptions),
        (keywords.InverseKeywords, InverseOptions),
        (keywords.DriftKeywords, DriftOptions),
        (keywords.DeriveKeywords, DeriveOptions),
        (keywords.NormalizeKeywords, NormalizeOptions),
        (keywords.DenormalizeKeywords, DenormalizeOptions),
        (PublishKeywords, PublishOptions),
        (ServiceTransformKeywords, ServiceTransformOptions),
        (ServiceDriftKeywords, ServiceDriftOptions),
    ],
)
def test_the_typed_keywords_are_the_options_that_are_parsed(typed, model):
    fields = {name: f for name, f in model.model_fields.items() if name not in NOT_KEYWORDS}
    assert typed.__annotations__.keys() - {"idempotency_key"} == fields.keys()
    assert typed.__required_keys__ == {name for name, f in fields.items() if f.is_required()}


def test_the_scikit_learn_step_has_every_option_that_a_fit_stores():
    parameters = LocalStandardizer().get_params().keys()
    assert MethodOptions.model_fields.keys() - parameters == set(), "add these parameters"
    assert parameters - FitOptions.model_fields.keys() == set(), "these are no options"


@pytest.mark.parametrize(
    ("step", "newer"), [(LocalStandardizer(), "categorical"), (Standardizer("id"), "exclude")]
)
def test_a_pickled_step_gets_the_default_of_a_newer_parameter(step, newer):
    expected, old = step.get_params(), copy.copy(step)
    delattr(old, newer)
    assert pickle.loads(pickle.dumps(old)).get_params() == expected
