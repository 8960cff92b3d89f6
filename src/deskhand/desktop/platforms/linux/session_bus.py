"""Talks to the D-Bus session services that send signals. Its event loop has a thread of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple, TypeVar

from dbus_fast import DBusError, Message, MessageType
from dbus_fast.aio import MessageBus

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

SECONDS = 15
Result = TypeVar("Result")


class DBusService(NamedTuple):
    """Names one interface of one object on the bus."""

    name: str
    path: str
    interface: str


DAEMON = DBusService("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")


class SessionBus:
    """Calls methods on the session bus, and blocks until they reply.

    `on_message` gets every message that is not a reply to `call`. It runs in the bus's thread, and must not
    wait.
    """

    def __init__(self, on_message: Callable[[Message], bool | None] = lambda _: None) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="session bus", daemon=True)
        self._thread.start()
        try:
            self._bus = self._run(_connect(on_message))
        except DeskhandError:
            self._stop()
            raise

    def call(self, service: DBusService, member: str, signature: str = "", *arguments: Any) -> Any:
        """Call a method, and return its first result. A file descriptor becomes the caller's to close."""
        return self._run(self._call(service, member, signature, arguments))

    def call_together(self, service: DBusService, member: str, signature: str, *calls: Sequence[Any]) -> None:
        """Call a method once for each list of arguments, in order. No call waits for the one before it."""

        async def call_all() -> None:
            await asyncio.gather(*(self._call(service, member, signature, each) for each in calls))

        self._run(call_all())

    def get(self, service: DBusService, name: str) -> Any:
        """Return the value of a service's property."""
        properties = service._replace(interface="org.freedesktop.DBus.Properties")
        return self.call(properties, "Get", "ss", service.interface, name).value

    def has(self, service: DBusService) -> bool:
        """Tell whether a service is running."""
        return bool(self.call(DAEMON, "NameHasOwner", "s", service.name))

    def close(self) -> None:
        """Disconnect, and end the event loop's thread."""
        self._loop.call_soon_threadsafe(self._bus.disconnect)
        self._run(asyncio.sleep(0.001))  # lets it close its socket
        self._stop()

    async def _call(self, service: DBusService, member: str, signature: str, arguments: Sequence[Any]) -> Any:
        reply = await self._bus.call(Message(*service, member, signature=signature, body=[*arguments]))
        assert reply
        if reply.message_type is MessageType.ERROR:
            message = msg(
                "{name} refused {member}: {reason}",
                name=service.name,
                member=member,
                reason=reply.body[0] if reply.body else reply.error_name,
            )
            raise DeskhandError(Code.FAILED, message, msg("check that it is running"))
        return reply.unix_fds[0] if reply.unix_fds else next(iter(reply.body), None)

    def _stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        try:
            return asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, SECONDS), self._loop).result()
        except (OSError, EOFError, ValueError, DBusError) as error:
            message = msg(
                "the session bus does not answer: {cause}", cause=str(error) or type(error).__name__
            )
            hint = msg("run deskhand inside the desktop's session, with its DBUS_SESSION_BUS_ADDRESS")
            raise DeskhandError(Code.UNSUPPORTED, message, hint) from error


async def _connect(on_message: Callable[[Message], bool | None]) -> MessageBus:
    bus = await MessageBus(negotiate_unix_fd=True).connect()
    bus.add_message_handler(on_message)
    return bus
