"""Authentication and authorization: who is calling, and which datasets they may use."""

import hmac
import ipaddress
from collections.abc import Collection, Mapping
from enum import Enum, auto
from functools import cached_property, lru_cache

from zscale.errors import Forbidden, Unauthorized, quoted
from zscale.registry import ANONYMOUS, ENVIRONMENT_ADMIN, Caller
from zscale.registry.keys import Keys
from zscale.server.scheduler import Scheduler
from zscale.server.settings import Settings

Headers = Mapping[bytes, bytes]
SocketAddress = tuple[str, int | None]  # a Unix socket has a path, and no port

_FORWARDING = frozenset(
    b"forwarded via x-real-ip x-forwarded-for x-forwarded-host x-forwarded-proto".split()
)
_LOOPBACK_ONLY = (
    "Until it has a key, the service is for its own machine. Create one with `zscale keys create`, "
    "or set ZSCALE_ALLOW_ANONYMOUS=true on a private network."
)


class Permission(Enum):
    """What a caller needs in order to use a route."""

    PUBLIC = auto()
    ANY_KEY = auto()  # once keys are in use
    READ = auto()  # a key that may read the dataset
    FIT = auto()  # one that may add versions to it
    WRITE = auto()  # one that may change it in any way

    @cached_property
    def is_on_dataset(self) -> bool:
        return self is Permission.READ or self.writes

    @cached_property
    def writes(self) -> bool:
        return self is Permission.FIT or self is Permission.WRITE


class Authenticator:
    """Identifies a request's caller by its key or, while there are no keys, by its origin."""

    def __init__(self, settings: Settings, keys: Keys) -> None:
        self._keys = keys
        self._allow_anonymous = settings.allow_anonymous
        hosts = (settings.allowed_hosts or "").split(",")
        self._allowed_hosts = {_host_name(host.strip()) for host in hosts}
        self._admin_key = settings.admin_key and settings.admin_key.get_secret_value().encode()

    async def identify(
        self, headers: Headers, local_address: SocketAddress | None, scheduler: Scheduler
    ) -> Caller:
        """The caller, or `Unauthorized` or `Forbidden`. The request came in at `local_address`."""
        authorization = headers.get(b"authorization")
        if authorization is not None:
            return await self._holder_of(authorization, scheduler)
        if await scheduler.look_up("keys", self._keys.required_from_memory, self._keys.required):
            raise Unauthorized("This service needs a key. Send it as 'Authorization: Bearer KEY'.")
        if self._allow_anonymous:
            _refuse_unknown_host(headers, self._allowed_hosts)
        else:
            _refuse_other_machines(headers, local_address)
        return ANONYMOUS

    async def _holder_of(self, authorization: bytes, scheduler: Scheduler) -> Caller:
        scheme, _, secret = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthorized("Send the key as 'Authorization: Bearer KEY'.")
        secret = secret.strip()
        if self._admin_key and hmac.compare_digest(secret, self._admin_key):
            return ENVIRONMENT_ADMIN
        text = secret.decode("latin-1")
        return await scheduler.look_up(
            secret,
            lambda: self._keys.authenticate_from_memory(text),
            lambda: self._keys.authenticate(text),
        )


def authorize(caller: Caller, permission: Permission, dataset_id: str) -> None:
    """Raise `Forbidden` unless the caller may use the dataset, whether or not it exists."""
    if permission is Permission.READ and not caller.may_read(dataset_id):
        verb = "read"
    elif permission.writes and not caller.may_fit(dataset_id):
        verb = "write"
    elif permission is Permission.WRITE and not caller.may_write(dataset_id):
        verb = "move aliases, change monitors or delete in"
    else:
        return
    raise Forbidden(
        f"The key {caller.name!r} may not {verb} {quoted(dataset_id)}. Ask for one that may."
    )


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    if _is_ip_address(host):
        return ipaddress.ip_address(host).is_loopback
    return _host_name(host) == "localhost"


def refuse_other_sites(headers: Headers) -> None:
    """For requests without a key: refuse one that another site's page had a browser send."""
    origin = headers.get(b"origin")
    if (
        origin is not None
        and origin.lower().partition(b"://")[2] != headers.get(b"host", b"?").lower()
    ):
        raise Forbidden("A request without a key cannot come from another site's Origin.")


def _refuse_other_machines(headers: Headers, local_address: SocketAddress | None) -> None:
    """Refuse a request that may come from elsewhere: by a proxy, DNS rebinding or the network."""
    if not _FORWARDING.isdisjoint(headers):
        raise Forbidden(f"The request was forwarded. {_LOOPBACK_ONLY}")
    host = headers.get(b"host", b"localhost").decode("latin-1")
    if not is_loopback(_host_name(host)):
        raise Forbidden(f"The Host {quoted(host)} is not loopback. {_LOOPBACK_ONLY}")
    # `zscale serve` would not listen there, but another server that runs the app may.
    if local_address and local_address[1] is not None and not is_loopback(local_address[0]):
        raise Forbidden(f"The request did not come over loopback. {_LOOPBACK_ONLY}")


def _refuse_unknown_host(headers: Headers, allowed: Collection[str]) -> None:
    """Refuse DNS rebinding, in which a public name is pointed at this service from a web page."""
    host = headers.get(b"host", b"localhost").decode("latin-1")
    name = _host_name(host)
    if "." in name and name not in allowed and "*" not in allowed and not _is_ip_address(name):
        raise Forbidden(
            f"A request without a key cannot have the Host {quoted(host)}. If that is this "
            "service's name, add it to ZSCALE_ALLOWED_HOSTS."
        )


def _host_name(host: str) -> str:
    """A Host header without its port, brackets and final dot, in lower case."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower().removesuffix(".")


@lru_cache(maxsize=16)
def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
