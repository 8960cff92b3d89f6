"""Pins the private parts of dbus-fast that the batches rest on, against a real bus."""

from contextlib import closing


def test_a_long_batch_comes_back_in_order_with_errors_in_place(desktop):
    from deskhand.desktop.platforms.linux.atspi.dbus import DAEMON, IN_FLIGHT, DBusConnection, Method

    methods = [
        Method(DAEMON[0], "GetNameOwner", "s", (DAEMON[0],)),
        Method(DAEMON[0], "NoSuchMethod"),
        Method(DAEMON[0], "NameHasOwner", "s", ("nobody.has.this",)),
    ]
    with closing(DBusConnection(desktop.env["DBUS_SESSION_BUS_ADDRESS"], 60)) as bus:
        answers = bus.query([(*DAEMON, method) for method in methods * IN_FLIGHT], 60)
        assert answers == [DAEMON[0], None, False] * IN_FLIGHT
        assert not bus.overdue_destinations()
