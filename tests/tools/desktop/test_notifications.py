from contextlib import contextmanager
from pathlib import Path

import pytest

from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.probes import deny

DUNST = ["dunst", "-config", "/dev/null"]
TWO_ACTIONS = ["later=Later", "reply=Reply"]
NAME = "org.freedesktop.Notifications"


@contextmanager
def serving(desktop, server):
    def running():
        ask = ["--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.NameHasOwner", f"string:{NAME}"]
        return "true" in desktop.run("dbus-send", "--print-reply", *ask)

    with desktop.program(*server):
        eventually(running, "the notification server")
        yield
    eventually(lambda: not running(), "it to end")


@pytest.fixture
def dunst(desktop):
    with serving(desktop, DUNST):
        yield


def listed(box):
    return box.invoke("ui_list_notifications", {})["notifications"]


def notify(desktop, title, *options, app="mail"):
    return int(desktop.run("notify-send", "--print-id", "-t", 0, "-a", app, *options, title, "Body & more"))


def test_notifications_are_listed_replaced_and_dismissed(desktop, box, dunst):
    assert box.invoke("ui_list_notifications", {}) == {"notifications": []}
    first, second = notify(desktop, "One"), notify(desktop, "Two")
    notify(desktop, "Drei ü", "--replace-id", second)
    assert [(each["id"], each["app"], each["title"], each["body"]) for each in listed(box)] == [
        (first, "mail", "One", "Body & more"),
        (second, "mail", "Drei ü", "Body & more"),
    ]
    box.invoke("ui_dismiss_notification", {"id": first})
    assert [each["id"] for each in listed(box)] == [second]
    eventually(lambda: desktop.run("dunstctl", "count", "displayed") == "1", "one to go")
    with fails("NOT_FOUND"):
        box.invoke("ui_dismiss_notification", {"id": first})
    with fails("INVALID_ARGS", "all"):
        box.invoke("ui_dismiss_notification", {})


def test_dismissing_all_reaches_those_from_before_the_watch(desktop, box, dunst):
    notify(desktop, "Early")
    assert "before" in box.invoke("ui_list_notifications", {})["notes"][0]
    notify(desktop, "Late")
    box.invoke("ui_dismiss_all_notifications", {})
    eventually(lambda: desktop.run("dunstctl", "count", "history") == "2", "both to go")


def test_the_watch_begins_with_any_use_of_the_desktop(desktop, box, dunst):
    box.invoke("ui_list_windows", {})
    notify(desktop, "Saved")
    assert [each["title"] for each in listed(box)] == ["Saved"]


def choose_reply(box, launch, actions, **options):
    listed(box)
    sender = launch("notify-send", "-t", 0, *(f"--action={action}" for action in actions), "New mail")
    (shown,) = eventually(lambda: listed(box), "the notification")
    assert "Reply" in shown["actions"]
    with fails("NOT_FOUND", "Reply"):
        box.invoke("ui_notification_action", {"id": shown["id"], "action": "Burn"})
    box.invoke("ui_notification_action", {"id": shown["id"], "action": "Reply", **options})
    return eventually(lambda: sender.output, "the answer")


def test_dunst_passes_on_an_only_action(box, launch, dunst):
    assert choose_reply(box, launch, ["reply=Reply"]) == "reply\n"


def test_dunst_is_not_left_to_guess_among_actions(box, launch, dunst):
    with fails("UNSUPPORTED", "default action"):
        choose_reply(box, launch, TWO_ACTIONS)


@pytest.mark.full
def test_a_servers_button_is_pressed_through_its_tree(desktop, box, launch):
    (xfce,) = Path("/usr/lib").glob("*/xfce4/notifyd/xfce4-notifyd")
    with serving(desktop, [xfce]):
        assert choose_reply(box, launch, TWO_ACTIONS) == "reply\n"


def test_a_server_that_heeds_only_the_mouse_gets_it_with_foreground(desktop, box, launch):
    with serving(desktop, ["/usr/lib/notification-daemon/notification-daemon"]):
        assert choose_reply(box, launch, TWO_ACTIONS, foreground=True) == "reply\n"


def test_a_denied_apps_notifications_are_neither_listed_nor_dismissed(desktop, box, home, dunst):
    listed(box)
    hidden, _ = notify(desktop, "Code 1234", app="bank"), notify(desktop, "Hello")
    deny(home, app="bank")
    assert [each["title"] for each in listed(box)] == ["Hello"]
    with fails("DENIED"):
        box.invoke("ui_dismiss_notification", {"id": hidden})
    box.invoke("ui_dismiss_all_notifications", {})
    eventually(lambda: desktop.run("dunstctl", "count", "displayed") == "1", "one to stay")


def test_a_missing_server_or_bus_is_named(box, monkeypatch, shared_desktop):
    with fails("UNSUPPORTED", "session bus"):
        listed(box)
    shared_desktop.enter(monkeypatch)
    with fails("UNSUPPORTED", "no notification server"):
        listed(box)
