"""Who is calling, and whether they may. Every request is held against these rules."""

import hmac
import ipaddress
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache

from zscale.errors import Forbidden, Unauthorized, quoted
from zscale.registry import ANONYMOUS, ENVIRONMENT_ADMIN, Caller, Registry
from zscale.server.settings import Settings
from zscale.server.workload import Workload

Headers = Mapping[bytes, bytes]

_FORWARDING = frozenset(
    b"forwarded via x-real-ip x-forwarded-for x-forwarded-host x-forwarded-proto".split()
)
_ON_ITS_OWN_MACHINE = (
    "Until it has a key, the service is for its own machine. Create one with `zscale keys create`, "
    "or set ZSCALE_ALLOW_ANONYMOUS=true on a private network."
)


class Need(Enum):
    """What a route asks of its caller."""

    NOTHING = auto()
    KEY = auto()  # any key, once keys are in use
    READ = auto()  # a key that may read the dataset
    WRITE = auto()


class Access:
    def __init__(self, settings: Settings, registry: Registry, workload: Workload) -> None:
        self._keys, self._workload = registry.keys, workload
        self._allow_anonymous = settings.allow_anonymous
        self._admin_key = settings.admin_key and settings.admin_key.get_secret_value().encode()

    async def identify(self, headers: Headers, need: Need) -> Caller:
        authorization = headers.get(b"authorization")
        if authorization is None:
            _refuse_other_sites(headers)
        if need is Need.NOTHING:
            return ANONYMOUS
        if authorization is not None:
            return await self._holder_of(authorization)
        if await self._workload.look_up(
            "keys", self._keys.required_from_memory, self._keys.required
        ):
            raise Unauthorized("This service needs a key. Send it as 'Authorization: Bearer KEY'.")
        if not self._allow_anonymous:
            _refuse_other_machines(headers)
        return ANONYMOUS

    async def _holder_of(self, authorization: bytes) -> Caller:
        scheme, _, secret = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthorized("Send the key as 'Authorization: Bearer KEY'.")
        secret = secret.strip()
        if self._admin_key and hmac.compare_digest(secret, self._admin_key):
            return ENVIRONMENT_ADMIN
        text = secret.decode("latin-1")
        return await self._workload.look_up(
            secret,
            lambda: self._keys.authenticate_from_memory(text),
            lambda: self._keys.authenticate(text),
        )


def authorize(caller: Caller, need: Need, dataset_id: str) -> None:
    """The answer is the same whether or not the dataset exists."""
    if need is Need.READ and not caller.may_read(dataset_id):
        verb = "read"
    elif need is Need.WRITE and not caller.may_write(dataset_id):
        verb = "write"
    else:
        return
    raise Forbidden(
        f"The key {caller.name!r} may not {verb} {quoted(dataset_id)}. Ask for one that may."
    )


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() in ("localhost", "localhost.")


def _refuse_other_sites(headers: Headers) -> None:
    """Any page in a browser can send a request here, but the browser says where it is from."""
    origin = headers.get(b"origin")
    if (
        origin is not None
        and origin.lower().partition(b"://")[2] != headers.get(b"host", b"?").lower()
    ):
        raise Forbidden("A request without a key cannot come from another site's Origin.")


def _refuse_other_machines(headers: Headers) -> None:
    """A foreign Host is how a page reaches loopback after rebinding its own name to it."""
    if not _FORWARDING.isdisjoint(headers):
        raise Forbidden(f"The request was forwarded. {_ON_ITS_OWN_MACHINE}")
    host = headers.get(b"host", b"localhost").decode("latin-1")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name):
        raise Forbidden(f"The Host {quoted(host)} is not loopback. {_ON_ITS_OWN_MACHINE}")
