"""Shows a desktop notification."""

import html
import sys
from base64 import b64encode
from contextlib import closing

from deskhand.schedule import schedulers

_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")
_TOAST = """
$text = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String([Console]::In.ReadToEnd()))
$title, $body = $text -split "`n", 2
$toasts = [Windows.UI.Notifications.ToastNotificationManager, Windows, ContentType=WindowsRuntime]
$xml = $toasts::GetTemplateContent('ToastText02')
$lines = $xml.GetElementsByTagName('text')
$lines.Item(0).InnerText = $title
$lines.Item(1).InnerText = $body
$toasts::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe').Show($xml)
"""


def notify(title: str, body: str, *, urgent: bool) -> None:
    """Show a notification by the system's own means. Only Linux tells an urgent one apart."""
    if sys.platform == "darwin":  # not run
        schedulers.run_checked(
            "osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, body
        )
    elif sys.platform == "win32":  # not run
        script = b64encode(_TOAST.encode("utf-16-le")).decode()
        text = b64encode(f"{title}\n{body}".encode())
        schedulers.run_checked(
            "powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", script, stdin=text
        )
    else:
        _notify_by_dbus(title, body, urgent)


def _notify_by_dbus(title: str, body: str, urgent: bool) -> None:
    from dbus_fast import Variant

    from deskhand.desktop.platforms.linux.session_bus import DBusService, SessionBus

    name = "org.freedesktop.Notifications"
    server = DBusService(name, "/org/freedesktop/Notifications", name)
    with closing(SessionBus()) as bus:
        if "body-markup" in bus.call(server, "GetCapabilities"):
            body = html.escape(body, quote=False)
        hints = {"urgency": Variant("y", 2 if urgent else 1)}
        bus.call(server, "Notify", "susssasa{sv}i", "deskhand", 0, "", title, body, [], hints, -1)
