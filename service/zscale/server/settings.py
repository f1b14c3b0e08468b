"""What an operator can set. Each field is the variable `ZSCALE_` plus its name in capitals."""

from dataclasses import fields
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import DirectoryPath, Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from zscale.errors import InvalidOption
from zscale.limits import GIB, MIB, Limits

_DEFAULT = Limits()

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ZSCALE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    workers: PositiveInt = 1
    database: str = "./zscale.db"
    log_level: Literal["info", "warning", "error"] = "info"

    admin_key: SecretStr | None = None
    allow_anonymous: bool = False

    cache_bytes: PositiveInt = 256 * MIB
    outage_grace_seconds: Seconds = 900
    shutdown_seconds: PositiveInt = 25
    stall_seconds: Annotated[Seconds, Field(gt=0)] = 60
    spool_directory: DirectoryPath | None = None
    max_spool_bytes: PositiveInt = 64 * GIB
    max_bulk_requests: PositiveInt = 2

    max_body_bytes: PositiveInt = _DEFAULT.max_body_bytes
    max_batch_bytes: PositiveInt = _DEFAULT.max_batch_bytes
    max_whole_bytes: PositiveInt = _DEFAULT.max_whole_bytes
    max_summary_bytes: PositiveInt = _DEFAULT.max_summary_bytes
    max_features: PositiveInt = _DEFAULT.max_features
    max_rank: Annotated[int, Field(ge=2, le=32)] = _DEFAULT.max_rank

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """From the environment, and from those flags that were given."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]  # never its input, which may hold a password
            name = str(fault["loc"][0])
            place = f"--{name}" if flags.get(name) is not None else f"ZSCALE_{name.upper()}"
            raise InvalidOption(f"The setting {place} is wrong: {fault['msg']}.") from None

    @cached_property
    def limits(self) -> Limits:
        return Limits(**{field.name: getattr(self, field.name) for field in fields(Limits)})
