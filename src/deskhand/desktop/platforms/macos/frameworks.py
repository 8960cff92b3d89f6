"""Loads Apple's frameworks, which have no type hints, and checks the permissions that they need."""

from importlib import import_module
from typing import Any, Literal

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

Quartz: Any = import_module("Quartz")
AppKit: Any = import_module("AppKit")
objc: Any = import_module("objc")

Grant = Literal["Accessibility", "Screen Recording"]

_PANES = {"Accessibility": "Accessibility", "Screen Recording": "Screen & System Audio Recording"}


def is_granted(grant: Grant) -> bool:
    """Check a permission without showing a prompt. The right to post events comes with Accessibility."""
    if grant == "Accessibility":
        return bool(Quartz.CGPreflightPostEventAccess())
    return bool(Quartz.CGPreflightScreenCaptureAccess())


def how_to_grant(grant: Grant) -> str:
    """Tell the person where in System Settings to grant a permission."""
    return msg(
        "in System Settings > Privacy & Security > {pane}, switch on the program that starts deskhand (your "
        "terminal, or your MCP client), then quit and reopen that program",
        pane=_PANES[grant],
    )


def require(grant: Grant) -> None:
    """Raise UNSUPPORTED if a permission is missing, as macOS would silently drop input or blank windows."""
    if not is_granted(grant):
        raise DeskhandError(
            Code.UNSUPPORTED, msg("macOS has not granted {grant}", grant=grant), how_to_grant(grant)
        )
