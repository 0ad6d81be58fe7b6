"""Who sent a request, as far as the limits need to know. An address is four or sixteen bytes."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network

from aiohttp import web

from deniable_aggregator.runtime.logs import log

_Networks = Iterable[IPv4Network | IPv6Network]
# An IPv4 address inside an IPv6 one: mapped by a dual-stack socket, or translated by NAT64.
_IPV4_PREFIXES = (bytes(10) + b"\xff\xff", b"\0\x64\xff\x9b" + bytes(8))
# Loopback, link-local and private networks, and the shared space that VPNs use.
_NOT_PUBLIC = (
    *("127.0.0.0/8", "169.254.0.0/16", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"),
    *("100.64.0.0/10", "::1", "fe80::/10", "fc00::/7"),
)


def packed(text: str) -> bytes:
    """Empty if it is no address. Some proxies add a port, and some brackets."""
    try:
        if text.count(":") < 2:
            return socket.inet_pton(socket.AF_INET, text.partition(":")[0])
        bare = text.removeprefix("[").partition("]")[0].partition("%")[0]
        address = socket.inet_pton(socket.AF_INET6, bare)
    except (OSError, ValueError):
        return b""
    return address[12:] if address.startswith(_IPV4_PREFIXES) else address


class Networks:
    """Answers `in` for a packed address, several times faster than `ipaddress` does."""

    def __init__(self, networks: _Networks) -> None:
        self._masks = [
            (it.max_prefixlen // 8, int(it.netmask), int(it.network_address)) for it in networks
        ]
        # Nearly every address that is in none of them shows that in its first byte.
        self._first_bytes = {
            bytes([byte])
            for size, mask, network in self._masks
            for byte in range(256)
            if byte & mask >> 8 * (size - 1) == network >> 8 * (size - 1)
        }

    def __contains__(self, address: bytes) -> bool:
        if address[:1] not in self._first_bytes:
            return False
        number, length = int.from_bytes(address), len(address)
        for size, mask, network in self._masks:
            if size == length and number & mask == network:
                return True
        return False


class Senders:
    def __init__(self, proxies: _Networks, relays: _Networks = ()) -> None:
        self.proxies, self.relays = Networks(proxies), Networks(relays)
        self._not_public = Networks(map(ip_network, _NOT_PUBLIC))
        self._warned = False

    def of(self, request: web.BaseRequest) -> bytes:
        """The last hop that is no trusted proxy. All before it is the sender's own invention."""
        address = packed(request.remote or "")
        if address in self.proxies:
            for hop in reversed(",".join(request.headers.getall("X-Forwarded-For", ())).split(",")):
                if not (earlier := packed(hop.strip())):
                    break
                address = earlier
                if address not in self.proxies:
                    break
        return address

    def public(
        self, request: web.BaseRequest, spare_relays: bool = False, known: bytes | None = None
    ) -> bytes | None:
        """The sender's address, if the daily cap applies to it. It may be `known` already."""
        address = known or self.of(request)
        if spare_relays and address in self.relays:
            return None
        if address not in self._not_public:
            return address
        if not self._warned and self.hidden_by_proxy(request):
            self._warned = True
            log.warning(
                "uploads come through a proxy on a private network, so --address-cap cannot hold "
                "back one sender; name the proxy with --trusted-proxy"
            )
        return None

    def hidden_by_proxy(self, request: web.BaseRequest) -> bool:
        """Whether the request seems to come through a proxy that was not declared."""
        forwarded = "X-Forwarded-For" in request.headers
        return forwarded and packed(request.remote or "") not in self.proxies
