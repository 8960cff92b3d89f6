"""Tells this machine and its own network from the public internet. Nothing here connects."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# IPv6 ranges whose last 32 bits are the IPv4 address that is reached: mapped, compatible, and NAT64.
_CARRY_IPV4 = [ip_network(block) for block in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]
_GLOBAL_IPV6 = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # older Pythons count most of it as global
# Reserved or customary for a network's own names (RFC 6762 and its appendix G, RFC 8375).
_INTERNAL_SUFFIXES = (".local", ".localdomain", ".internal", ".intranet", ".lan", ".corp", ".home", ".arpa")


def is_private(address: str) -> bool:
    """Tell whether an IP address is anything but an ordinary public one."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if any(ip in block for block in _CARRY_IPV4):
            ip = IPv4Address(int(ip) & 0xFFFF_FFFF)
        elif ip.sixtofour:
            ip = ip.sixtofour
        elif ip not in _GLOBAL_IPV6:
            return True
    return not ip.is_global or ip.is_multicast or ip in _PROTOCOL_ASSIGNMENTS


def is_plainly_private(host: str) -> bool:
    """Tell whether a host is known to be private without looking it up."""
    address = literal_address(host)
    return is_private(str(address)) if address else is_localhost(host)


def is_internal_name(host: str) -> bool:
    """Tell whether a name is of a kind that only a private network has, such as `wiki` or `printer.local`."""
    return not literal_address(host) and ("." not in host or host.endswith(_INTERNAL_SUFFIXES))


def is_localhost(host: str) -> bool:
    """Tell whether a name is `localhost` or lies under it, which RFC 6761 reserves for loopback."""
    return f".{host.lower().removesuffix('.')}".endswith(".localhost")


def is_loopback(host: str) -> bool:
    """Tell whether a host is this machine's loopback interface, in any spelling."""
    address = literal_address(host)
    return address.is_loopback or address.is_unspecified if address else is_localhost(host)


def literal_address(host: str) -> IPv4Address | IPv6Address | None:
    """Return the address that a host spells, as `127.1` and `::ffff:127.0.0.1` do. A name gives None."""
    with suppress(ValueError):
        address = ip_address(host)
        return getattr(address, "ipv4_mapped", None) or address
    if re.fullmatch(r"[0-9a-fx.]+", host):  # inet_aton would ignore whatever follows a space
        with suppress(OSError):
            return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    return None


def without_login(url: str) -> str:
    """Return an address without its user name and password. It need not be a valid one."""
    return re.sub(r"//[^/]*@", "//", url)
