"""What an operator can set. Each field is the variable `ZSCALE_` plus its name in capitals."""

import re
from dataclasses import fields
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import DirectoryPath, Field, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from zscale.errors import InvalidOption, quoted
from zscale.limits import GIB, MIB, Limits

_DEFAULT = Limits()
_PATH_PREFIX = re.compile(r"(/[\w.~:@+=,-]+)*", re.ASCII)
_HOST_NAMES = re.compile(r"\s*(\*|[\w.-]+)\s*(,\s*(\*|[\w.-]+)\s*)*", re.ASCII)

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    """The service's configuration. docs/operations.md explains each field."""

    model_config = SettingsConfigDict(env_prefix="ZSCALE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    workers: PositiveInt = 1
    database: str = "./zscale.db"
    log_level: Literal["info", "warning", "error"] = "info"
    root_path: str | None = None

    admin_key: SecretStr | None = None
    allow_anonymous: bool = False
    allowed_hosts: str | None = None

    cache_bytes: PositiveInt = 256 * MIB
    outage_grace_seconds: Seconds = 900
    shutdown_seconds: PositiveInt = 25
    stall_seconds: Annotated[Seconds, Field(gt=0)] = 60
    spool_directory: DirectoryPath | None = None
    max_spool_bytes: PositiveInt = 64 * GIB
    max_bulk_requests: PositiveInt = 2
    max_job_bytes: PositiveInt = 4 * GIB

    max_head_bytes: PositiveInt = MIB
    max_body_bytes: PositiveInt = _DEFAULT.max_body_bytes
    max_batch_bytes: PositiveInt = _DEFAULT.max_batch_bytes
    max_whole_bytes: PositiveInt = _DEFAULT.max_whole_bytes
    max_summary_bytes: PositiveInt = _DEFAULT.max_summary_bytes
    max_features: PositiveInt = _DEFAULT.max_features
    max_rank: Annotated[int, Field(ge=2, le=32)] = _DEFAULT.max_rank

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: Any) -> Any:
        """For a Service named zscale, Kubernetes sets ZSCALE_PORT=tcp://10.0.0.7:8000."""
        is_link = isinstance(port, str) and port.startswith("tcp://")
        return cls.model_fields["port"].default if is_link else port

    @field_validator("allowed_hosts")
    @classmethod
    def _check_host_names(cls, hosts: str | None) -> str | None:
        if hosts is not None and not _HOST_NAMES.fullmatch(hosts):
            raise ValueError("it should be '*', or host names without ports, separated by commas")
        return hosts

    @field_validator("root_path")
    @classmethod
    def _as_path_prefix(cls, path: str | None) -> str | None:
        path = (path or "").rstrip("/")
        if not _PATH_PREFIX.fullmatch(path):
            raise ValueError("it should be the start of a URL's path, such as /scaling")
        return path or None

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """The command line's flags, ahead of the environment. None means "not given"."""
        return cls._load(flags, "--{}")

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """A program's keywords, ahead of the environment. None means "not given"."""
        for name in keywords:
            if name not in cls.model_fields:
                close = get_close_matches(name.lower(), cls.model_fields, n=1)
                names = ", ".join(cls.model_fields)
                remedy = f"Did you mean {close[0]!r}?" if close else f"The settings are {names}."
                raise InvalidOption(f"There is no setting {quoted(name)}. {remedy}")
        return cls._load(keywords, "'{}'")

    @classmethod
    def _load(cls, values: dict[str, Any], name_format: str) -> Self:
        given = {name: value for name, value in values.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]  # never its input, which may hold a password
            name = str(fault["loc"][0])
            label = name_format.format(name) if name in given else f"ZSCALE_{name.upper()}"
            reason = fault["msg"].removeprefix("Value error, ")
            raise InvalidOption(f"The setting {label} is wrong: {reason}.") from None

    @cached_property
    def limits(self) -> Limits:
        return Limits(**{field.name: getattr(self, field.name) for field in fields(Limits)})
