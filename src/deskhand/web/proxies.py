"""Chooses the proxy for an address. What stays on this machine never goes through one."""

import ipaddress
from typing import Any
from urllib.parse import urlsplit


def is_on_this_machine(url: str) -> bool:
    """Return whether an address names the loopback interface."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def client_options(url: str) -> dict[str, Any]:
    """Return the arguments with which an `httpx2` client, synchronous or not, reaches an address."""
    # A proxy cannot reach this machine's loopback, and must not see what is meant to stay here.
    return {"trust_env": not is_on_this_machine(url)}
