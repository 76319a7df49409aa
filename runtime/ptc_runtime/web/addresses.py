"""Which hosts and addresses the web tools may reach. Nothing here opens a connection."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls two addresses of the first one global. The second is a cloud's host agent.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in n for n in _NOT_PUBLIC)
    translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
    if carried := address.ipv4_mapped or address.sixtofour or translated:
        return is_public(carried)
    return address.is_global and address in _GLOBAL_UNICAST


def as_address(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_listed(host: str, port: int, entries: Iterable[str]) -> bool:
    """An entry is a host, `host:port`, a pattern such as `*.example.com`, or a range such as `10.0.0.0/8`."""
    address = as_address(host)
    bracketed = f"[{host}]" if ":" in host else host
    spellings = (bracketed, f"{bracketed}:{port}")
    for entry in entries:
        entry = entry.strip().lower()
        try:
            network = ip_network(entry, strict=False)
        except ValueError:
            entry = entry.split("://")[-1].removesuffix("/").removesuffix(".")
            # Anyone can register a name that `10.0.*` would match.
            is_pattern = "*" in entry and not (re.match(r"[\d.]+\*", entry) and address is None)
            if entry in spellings or (is_pattern and any(fnmatchcase(s, entry) for s in spellings)):
                return True
        else:
            if address is not None and address in network:
                return True
    return False
