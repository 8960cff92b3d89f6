"""Reads a program's tree as another library does, once for each line on stdin, and prints it as JSON.

Usage: peers.py pyatspi|pyatspi-whole|xa11y|cua-driver PID. pyatspi needs the system's Python.
"""

import json
import os
import sys


def with_pyatspi(pid, prune=True):
    import pyatspi

    (app,) = [app for app in pyatspi.Registry.getDesktop(0) if app and app.get_process_id() == pid]
    gtk4 = app.toolkitVersion.startswith("4") and app.toolkitName == "GTK"

    def walk(node):
        states = node.getState()
        # GTK 4 marks only its windows as showing, so nothing in them can be skipped.
        showing = states.contains(pyatspi.STATE_VISIBLE if gtk4 else pyatspi.STATE_SHOWING)
        if showing:
            yield [node.getRoleName(), node.name, node.path]
        if showing or not prune:
            for child in filter(None, node):
                yield from walk(child)

    return lambda: [found for window in app for found in walk(window)]


def with_xa11y(pid):
    import xa11y

    return xa11y.App.by_pid(pid).dump


def with_cua_driver(pid):
    os.environ.update(DO_NOT_TRACK="1", CUA_DRIVER_RS_TELEMETRY_ENABLED="0", CUA_DRIVER_RS_UPDATE_CHECK="0")
    import asyncio

    from cua_driver import CuaDriver

    driver, loop = CuaDriver.create(), asyncio.new_event_loop()
    options = {"include_screenshot": False, "max_elements": 20000, "timeout_ms": 28000}
    arguments = json.dumps({"pid": pid, "tree_format": "elements", **options})

    def read():
        result = loop.run_until_complete(driver.call_tool("get_window_state", arguments))
        assert not result.is_error, result.text
        return max(result.text, result.structured_json or "", key=len)

    return read


READERS = {
    "pyatspi": with_pyatspi,
    "pyatspi-whole": lambda pid: with_pyatspi(pid, prune=False),
    "xa11y": with_xa11y,
    "cua-driver": with_cua_driver,
}

read = READERS[sys.argv[1]](int(sys.argv[2]))
print("ready", flush=True)
for _ in sys.stdin:
    print(json.dumps(read()), flush=True)
