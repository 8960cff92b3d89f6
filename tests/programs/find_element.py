"""Prints the middle of an element that shows. Arguments: a process id, a role and a name.

It runs on the system's Python with libatspi, so that it shares no fault with deskhand.
"""

import sys

import gi

gi.require_version("Atspi", "2.0")
from gi.repository import Atspi  # noqa: E402


def children(element):
    return filter(None, map(element.get_child_at_index, range(element.get_child_count())))


def showing(parent):
    for child in children(parent):
        if child.get_state_set().contains(Atspi.StateType.SHOWING):
            yield child
            yield from showing(child)


programs = (each for each in children(Atspi.get_desktop(0)) if each.get_process_id() == int(sys.argv[1]))
for element in (each for program in programs for each in showing(program)):
    if [element.get_role_name(), element.get_name()] == sys.argv[2:]:
        box = element.get_extents(Atspi.CoordType.SCREEN)
        print(box.x + box.width // 2, box.y + box.height // 2)
        break
