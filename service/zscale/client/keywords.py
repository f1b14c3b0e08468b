"""The keyword options that only a service has: for storing, monitoring and exporting."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypedDict

from zscale.local.keywords import (
    ApplyKeywords,
    DeriveKeywords,
    DriftKeywords,
    FitKeywords,
    Names,
    TransformKeywords,
)
from zscale.options.export import ExportFormat, ModelType, SqlDialect
from zscale.options.service import BaselineName


class PublishKeywords(TypedDict, total=False):
    mode: Literal["new", "append", "refit"] | None
    partition: str | None
    window: int | Literal[False] | None
    half_life: float | Literal[False] | None
    expected_version: int | str | None
    description: str | None
    dry_run: bool | None
    brief: bool | None
    idempotency_key: str | None


class PushKeywords(PublishKeywords, total=False):
    new_features: Literal["ignore", "add"] | None


class FitAndPublishKeywords(FitKeywords, PublishKeywords):
    pass


class DeriveAndPublishKeywords(DeriveKeywords, PublishKeywords):
    pass


class ServiceTransformKeywords(TransformKeywords, total=False):
    monitor: bool | None


class ServiceDriftKeywords(DriftKeywords, total=False):
    baseline: BaselineName | None


class ReportKeywords(ApplyKeywords, total=False):
    at: datetime | str | None


class ExportKeywords(TypedDict, total=False):
    format: ExportFormat | None
    sketches: bool | None
    dtype: ModelType | None
    table: str | None
    dialect: SqlDialect | None
    inverse: bool | None
    passthrough: Names | None


def split_publishing(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split keywords into the options for publishing a version, and all others."""
    rest = dict(keywords)
    return {name: rest.pop(name) for name in PublishKeywords.__annotations__ if name in rest}, rest
