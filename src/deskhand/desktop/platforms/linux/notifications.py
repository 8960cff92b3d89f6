"""Lists desktop notifications and acts on them.

Their standard has no way to list them, so this module monitors the calls that pass on the session bus.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from dbus_fast import Message, MessageType, Variant

from deskhand.desktop.platforms.linux.session_bus import DAEMON, DBusService, SessionBus
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, ToolArgument
from deskhand.i18n import joined, msg

MAX_KEPT = 200
SECONDS = 5.0

_SERVER = DBusService(
    "org.freedesktop.Notifications", "/org/freedesktop/Notifications", "org.freedesktop.Notifications"
)
_DUNST = _SERVER._replace(interface="org.dunstproject.cmd0")
_MAKO = _SERVER._replace(path="/fr/emersion/Mako", interface="fr.emersion.Mako")
_INVOKERS = {"mako": _MAKO, "Plasma": _SERVER._replace(interface="org.kde.NotificationManager")}
_RULES = [
    f"interface='{_SERVER.interface}'",
    f"type='method_return',sender='{_SERVER.name}'",
    f"member='NameOwnerChanged',arg0='{_SERVER.name}'",
]


@dataclass(frozen=True)
class Notification:
    """Holds one open notification, with the id that its server gave it."""

    id: int
    app: str
    title: str
    body: str
    actions: dict[str, str]  # key -> label


class Notifications:
    """Tracks the notifications that are shown from its creation until `close`."""

    def __init__(self) -> None:
        self.since = time.time()
        self._lock = threading.Lock()
        self._pending: dict[tuple[str | None, int], Notification] = {}  # until the server gives each its id
        self._open: dict[int, Notification] = {}
        self._invoked: tuple[int, str] | None = None
        self._information_replies = 0  # replies to GetServerInformation that were seen
        self._bus = SessionBus()
        self._monitor = SessionBus(self._on_message)
        try:
            monitoring = DAEMON._replace(interface="org.freedesktop.DBus.Monitoring")
            self._monitor.call(monitoring, "BecomeMonitor", "asu", _RULES, 0)
        except DeskhandError:
            self.close()
            raise

    def all(self) -> list[Notification]:
        """Return the open notifications, oldest first. Only mako reports any from before monitoring began."""
        if self._server() == "mako":
            listed = map(_from_mako, self._bus.call(_MAKO, "ListNotifications"))
            return sorted(listed, key=lambda each: each.id)
        with self._lock:
            return list(self._open.values())

    def may_miss_some(self) -> bool:
        """Tell whether the server may be showing notifications that `all` does not list."""
        match self._server():
            case "mako":
                return False
            case "dunst":
                held = sum(self._bus.get(_DUNST, count) for count in ("displayedLength", "waitingLength"))
                return bool(held > len(self._open))
        return True

    def get(self, id: int) -> Notification:
        """Return the open notification with this id, or raise NOT_FOUND."""
        if found := next((each for each in self.all() if each.id == id), None):
            return found
        raise DeskhandError(
            Code.NOT_FOUND, msg("no notification {id} is open", id=id), msg("list them again")
        )

    def dismiss(self, id: int) -> None:
        """Close a notification, and wait until it has gone."""
        self._bus.call(_SERVER, "CloseNotification", "u", id)
        if not until(lambda: id not in (each.id for each in self.all()), SECONDS):
            raise DeskhandError(
                Code.NOT_VERIFIED, msg("notification {id} stayed open", id=id), msg("try again")
            )

    def dismiss_unlisted(self) -> None:
        """Close the notifications from before monitoring began, if the server can."""
        if self._server() == "dunst":
            self._bus.call(_DUNST, "NotificationCloseAll")

    def act(self, notification: Notification, action: str, click: Callable[[int, str], bool]) -> None:
        """Choose an action, by its key or label. `click` presses a button, given a process and a label."""
        key = _key(notification, action)
        server = self._server()
        self._invoked = None
        if server in _INVOKERS:
            self._bus.call(_INVOKERS[server], "InvokeAction", "us", notification.id, key)
        elif server == "dunst":
            self._act_on_dunst(notification, key)
        else:
            self._click(notification, key, click)
        if not until(lambda: self._invoked == (notification.id, key), SECONDS):
            message = msg("{server} did not pass the action on to {app}", server=server, app=notification.app)
            foreground = ToolArgument("foreground", True)
            hint = msg("some servers heed only the real mouse: pass {foreground}", foreground=foreground)
            raise DeskhandError(Code.NOT_VERIFIED, message, hint, arguments=(foreground,))

    def close(self) -> None:
        """Stop monitoring, and disconnect from the bus."""
        self._monitor.close()
        self._bus.close()

    def _server(self) -> str:
        """Return the server's name. By then the monitor has seen every message that was sent before."""
        if not self._bus.has(_SERVER):
            message = msg("no notification server is running on this desktop")
            raise DeskhandError(Code.UNSUPPORTED, message, msg("start one, such as dunst or mako"))
        before = self._information_replies
        name: str = self._bus.call(_SERVER, "GetServerInformation")
        until(lambda: self._information_replies > before, SECONDS)
        return name

    def _act_on_dunst(self, notification: Notification, key: str) -> None:
        # dunst takes only a place on the screen, and then chooses the action itself.
        if self._bus.get(_DUNST, "displayedLength") != 1 or len(self.all()) != 1:
            message = msg("dunst can act on a notification only while no other is open")
            raise DeskhandError(Code.UNSUPPORTED, message, msg("dismiss the others first"))
        if key != "default" and len(notification.actions) > 1:
            message = msg("dunst lets other programs choose only a notification's default action")
            raise DeskhandError(Code.UNSUPPORTED, message, msg("ask the person to choose from its menu"))
        self._bus.call(_DUNST, "NotificationAction", "u", 0)

    def _click(self, notification: Notification, key: str, click: Callable[[int, str], bool]) -> None:
        label = notification.actions[key]
        if sum(label in each.actions.values() for each in self.all()) > 1:
            message = msg('several notifications have a button "{label}"', label=label)
            raise DeskhandError(Code.AMBIGUOUS_TARGET, message, msg("dismiss the others first"))
        if not click(self._bus.call(DAEMON, "GetConnectionUnixProcessID", "s", _SERVER.name), label):
            message = msg('the notification shows no button "{label}" that can be pressed', label=label)
            raise DeskhandError(
                Code.UNSUPPORTED, message, msg("take a screenshot, and click it with the mouse")
            )

    def _on_message(self, message: Message) -> bool:
        with self._lock:
            match message.member, message.signature:
                case "Notify", "susssasa{sv}i":
                    app, _, _, title, body, actions, *_ = message.body
                    labels = dict(zip(actions[::2], actions[1::2], strict=False))
                    self._pending[message.sender, message.serial] = Notification(0, app, title, body, labels)
                case None, "u" if pending := self._pending.pop(
                    (message.destination, message.reply_serial), None
                ):
                    self._open[message.body[0]] = replace(pending, id=message.body[0])
                case "NotificationClosed", "uu":
                    self._open.pop(message.body[0], None)
                case "ActionInvoked", "us":
                    self._invoked = (message.body[0], message.body[1])
                case "NameOwnerChanged", _:
                    self._open.clear()
                case None, "ssss":
                    self._information_replies += 1
            for table in (self._pending, self._open):
                if len(table) > MAX_KEPT:
                    del table[next(iter(table))]  # type: ignore[arg-type]
        # A monitor that answers a call is thrown off the bus.
        return message.message_type is MessageType.METHOD_CALL


def _from_mako(fields: dict[str, Variant]) -> Notification:
    return Notification(*(fields[name].value for name in ("id", "app-name", "summary", "body", "actions")))


def _key(notification: Notification, action: str) -> str:
    for key, label in notification.actions.items():
        if action.casefold() in (key.casefold(), label.casefold()):
            return key
    hint = msg("it has: {items}", items=joined(", ", notification.actions.values()) or msg("no actions"))
    raise DeskhandError(
        Code.NOT_FOUND,
        msg("notification {id} has no action {action!r}", id=notification.id, action=action),
        hint,
    )
