"""Who is calling, and which datasets they may touch."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Caller:
    """The holder of a key, with the glob patterns of the datasets that it may read, fit and write.

    To fit is to add versions, and each right includes those before it. `name` is shown as the
    author of writes. `identity` is unique to the key: a later key with the same name has another.
    """

    name: str | None
    identity: str
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    admin: bool = False
    fit: tuple[str, ...] = ()
    expires_at: datetime | None = None
    _readable: re.Pattern[str] = field(init=False, repr=False, compare=False)
    _fittable: re.Pattern[str] = field(init=False, repr=False, compare=False)
    _writable: re.Pattern[str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_readable", _any_of(self.read + self.fit + self.write))
        object.__setattr__(self, "_fittable", _any_of(self.fit + self.write))
        object.__setattr__(self, "_writable", _any_of(self.write))

    def may_read(self, dataset_id: str) -> bool:
        return self.admin or self._readable.match(dataset_id) is not None

    def may_fit(self, dataset_id: str) -> bool:
        return self.admin or self._fittable.match(dataset_id) is not None

    def may_write(self, dataset_id: str) -> bool:
        return self.admin or self._writable.match(dataset_id) is not None


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    nothing = "(?!)"
    return re.compile("|".join(map(fnmatch.translate, globs)) or nothing)


# Whether a keyless request is let in is the server's decision. Once in, it may do anything.
ANONYMOUS = Caller(None, "anonymous", admin=True)
ENVIRONMENT_ADMIN = Caller("admin", "environment", admin=True)
