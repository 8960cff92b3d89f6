"""Defines the tools that list, answer and dismiss desktop notifications."""

import time
from functools import partial
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from deskhand.desktop import action_context, selectors
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Element
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import joined, msg
from deskhand.tools.desktop.action_runner import Delivered
from deskhand.tools.desktop.targets import Foreground, desktop_of, is_permitted, notifications_of

if TYPE_CHECKING:
    from deskhand.desktop.platforms.linux.notifications import Notification


class NotificationFacts(TypedDict):
    """Describes one notification."""

    id: int
    app: str
    title: str
    body: str
    actions: list[str]


class NotificationList(TypedDict):
    """Lists the open notifications."""

    notifications: list[NotificationFacts]


class Dismissed(TypedDict):
    """Lists the ids of the notifications that were closed."""

    dismissed: list[int]


@tool(effect=Effect.READ, untrusted=True)
def ui_list_notifications(call: Call) -> NotificationList:
    """List the open notifications. Use it when a program reports through one.

    Example: deskhand ui list-notifications
    """
    permitted = _permitted(call, Effect.READ)
    notifications = notifications_of(call)
    if notifications.may_miss_some():
        since = time.strftime("%H:%M:%S", time.localtime(notifications.since))
        call.notes.append(
            msg("any that came before {since} are not listed; a screenshot shows them", since=since)
        )
    return {
        "notifications": [
            {
                "id": each.id,
                "app": each.app,
                "title": each.title,
                "body": each.body,
                "actions": [label or key for key, label in each.actions.items()],
            }
            for each in permitted
        ]
    }


@tool(effect=Effect.DESKTOP, render=lambda _: msg("the action was chosen"))
def ui_notification_action(
    call: Call, id: int, action: str = "default", foreground: Foreground = False
) -> Delivered:
    """Choose one of a notification's actions, by its label.

    Example: deskhand ui notification-action --id 12 --action Reply
    """
    notifications_of(call).act(_one(call, id), action, partial(_click, call, foreground))
    return {"delivery": "verified"}


def _render_dismissed(data: Dismissed) -> str:
    return msg("dismissed: {ids}", ids=joined(", ", map(str, data["dismissed"])) or msg("nothing"))


@tool(
    effect=Effect.DESKTOP, render=_render_dismissed, aliases={"ui_dismiss_all_notifications": {"all": True}}
)
def ui_dismiss_notification(call: Call, id: int | None = None, all: bool = False) -> Dismissed:
    """Close one notification, or all of them.

    Example: deskhand ui dismiss-notification --id 12
    """
    if (id is None) != all:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("pass either an id or `all`"), msg("ui_list_notifications gives ids")
        )
    notifications = notifications_of(call)
    chosen = _permitted(call, Effect.DESKTOP) if id is None else [_one(call, id)]
    for each in chosen:
        notifications.dismiss(each.id)
    if all and not notifications.all():
        notifications.dismiss_unlisted()
    return {"dismissed": [each.id for each in chosen]}


def _permitted(call: Call, effect: Effect) -> "list[Notification]":
    shown = notifications_of(call).all()
    apps = {app for app in {each.app for each in shown} if is_permitted(call, app, effect)}
    permitted = [each for each in shown if each.app in apps]
    if withheld := len(shown) - len(permitted):
        call.notes.append(msg("{count} left out, because the policy guards their apps", count=withheld))
    return permitted


def _one(call: Call, id: int) -> "Notification":
    notification = notifications_of(call).get(id)
    call.authorize(Intent(app=notification.app))
    return notification


def _click(call: Call, foreground: bool, pid: int, label: str) -> bool:
    """Press the one button with this label that the notification server shows."""

    def buttons() -> list[Element]:
        windows = (window for window in desktop.surfaces() if window.pid == pid)
        return [
            each for window in windows for each in selectors.matching(desktop.read(window), "button", label)
        ]

    desktop = desktop_of(call)
    found = until(buttons, action_context.READY_SECONDS, call.checkpoint) or []
    if len(found) != 1:
        return False
    if foreground:
        with desktop.real_input(found[0].window, call.checkpoint) as session:
            session.click(*desktop.screen_box(found[0]).center)
    else:
        Actions(desktop, checkpoint=call.checkpoint).click(found[0])
    return True
