import pytest

from zscale.client.keywords import PublishKeywords, ServiceDriftKeywords, ServiceTransformKeywords
from zscale.local import keywords
from zscale.options import (
    DenormalizeOptions,
    DeriveOptions,
    DriftOptions,
    FitOptions,
    InverseOptions,
    NormalizeOptions,
    TransformOptions,
)
from zscale.options.service import PublishOptions, ServiceDriftOptions, ServiceTransformOptions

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
