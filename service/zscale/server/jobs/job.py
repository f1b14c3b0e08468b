"""What a job works with. It is the same in the server's process and in a job process.

A job is a module-level function `(job, options) -> Response`. It never sees the connection or the
event loop, so it can be pickled and sent to another process together with its `Request`.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from zscale.errors import InvalidOption
from zscale.io.formats import JSON, OpenedBody, gunzip, open_body
from zscale.io.json.text import loads
from zscale.limits import MIB, Limits
from zscale.options import Options
from zscale.options.query import parse_options, split_query
from zscale.options.service import PublishOptions
from zscale.registry import ANONYMOUS, Caller, Idempotency, Registry, Version
from zscale.registry.publishing import Publisher
from zscale.registry.recorder import Collector
from zscale.registry.versions import Ref
from zscale.server.access import Permission, authorize
from zscale.server.response import Response
from zscale.server.spool import Spool
from zscale.server.upload import ReceivedBody

_MAX_IDEMPOTENCY_KEY_LENGTH = 1024


class BodyKind(Enum):
    """What a request's body holds."""

    NONE = auto()
    OPTIONS = auto()  # a JSON object
    DATA = auto()  # in any format, perhaps with options
    IN_MEMORY_DATA = auto()  # the same, but the route needs all of it at once


class Signature(NamedTuple):
    """What a route requires of a request."""

    permission: Permission
    options: type[Options] | None = None  # None ignores the query
    body_kind: BodyKind = BodyKind.NONE


@dataclass(slots=True)
class Request:
    """A request as plain data."""

    id: str
    method: str
    path: str  # without the prefix under which the app is mounted
    query: bytes
    headers: dict[bytes, bytes]
    caller: Caller = ANONYMOUS
    url_options: Sequence[tuple[str, str]] = ()  # from the path and the query
    body: ReceivedBody | None = None

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    def idempotency(self) -> Idempotency | None:
        """The Idempotency-Key, with a hash of the request. This reads the whole body."""
        key = self.header(b"idempotency-key")
        if key is None:
            return None
        if not 0 < len(key) <= _MAX_IDEMPOTENCY_KEY_LENGTH:
            raise InvalidOption(
                f"An Idempotency-Key has 1 to {_MAX_IDEMPOTENCY_KEY_LENGTH} characters. "
                "Send a UUID."
            )
        # A form is hashed by its fields and its file, because each retry has a new boundary.
        pairs = [*split_query(self.query), *(self.body.fields if self.body else ())]
        head = self.method, self.path, sorted(pairs, key=lambda pair: pair[0])
        digest = hashlib.sha256(json.dumps(head).encode())
        if self.body is not None:
            self.body.file.seek(0)
            while chunk := self.body.file.read(MIB):
                digest.update(chunk)
        return Idempotency(key, digest.hexdigest())


class Job(ABC):
    """A request's data, with the registry, limits and temporary files that its work may use."""

    data: OpenedBody  # set by `parse`, on routes that take data

    def __init__(self, request: Request, limits: Limits, spool: Spool) -> None:
        self.request, self.limits, self.spool = request, limits, spool
        self.dataset_id: str | None = None  # set by `parse`
        self.is_quick = False  # it runs on the event loop, so it must not touch the disk

    @property
    @abstractmethod
    def registry(self) -> Registry: ...

    @property
    @abstractmethod
    def collector(self) -> Collector:
        """Takes the job's usage and traffic."""

    @abstractmethod
    def version(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        """The version that `ref` means now."""

    @abstractmethod
    def before_commit(self) -> None:
        """Raise if the caller has left, so that nothing is stored."""

    def count_use(self, version: Version) -> None:
        self.collector.count_use(version, self.request.caller.name)

    def publisher(self, dataset_id: str, options: PublishOptions) -> Publisher:
        """The means to make the dataset's next version, on behalf of the caller."""
        caller, idempotency = self.request.caller, self.request.idempotency()
        return Publisher(
            self.registry, dataset_id, caller, options, self.limits, idempotency, self.before_commit
        )

    def parse(self, signature: Signature) -> Any:
        """Open the body, parse the options, and refuse a dataset that the caller may not use."""
        if signature.options is None:
            return None
        request, body = self.request, self.request.body
        options: Any
        if body is None:
            options = parse_options(signature.options, request.url_options, {})
        else:
            body.read_form_fields()
            in_body = self._open(body, signature.body_kind)
            pairs = [*request.url_options, *body.fields]
            options = parse_options(signature.options, pairs, in_body)
        if signature.permission.is_on_dataset:
            self.dataset_id = options.dataset_id
            authorize(request.caller, signature.permission, options.dataset_id)
        return options

    def _open(self, body: ReceivedBody, kind: BodyKind) -> Any:
        """Open the body in its format, and return the options in it."""
        file, new_file = body.file, self.spool.new_file
        if kind is not BodyKind.OPTIONS:
            self.data = open_body(
                file, body.content_type, self.limits, gzipped=body.gzipped, spool=new_file
            )
            return self.data.source.options
        if body.gzipped:
            file = gunzip(file, new_file(), self.limits, JSON)
        file.seek(0)
        fields = loads(file.read().strip() or b"{}")
        if not isinstance(fields, dict):
            raise InvalidOption("The body must be a JSON object of options.")
        return fields


JobFunction = Callable[[Job, Any], Response]
"""Gets the job and its parsed options."""
