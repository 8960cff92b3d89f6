"""The gate's one screen."""

from deskhand.desktop.screen.screen import Screen
from deskhand.gate.call import Call
from deskhand.gate.gate import Gate


def open_screen(_gate: Gate) -> Screen:
    return Screen()


def screen_of(call: Call) -> Screen:
    return call.gate.resource(open_screen)
