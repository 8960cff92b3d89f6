"""Tells this machine and its own network from the public internet. Nothing here connects."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# IPv6 ranges whose last 32 bits are the IPv4 address that is reached: mapped, compatible, and NAT64.
_CARRY_IPV4 = [ip_network(block) for block in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]
_GLOBAL_IPV6 = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # older Pythons count most of it as global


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
    try:
        return is_private(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
