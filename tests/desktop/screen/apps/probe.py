"""A GTK 3 window that prints, as lines of JSON, all the input that it gets. Usage: probe.py TITLE [APP]"""

import json
import sys
import time

import gi

gi.require_versions({"Atk": "1.0", "Gdk": "3.0", "Gtk": "3.0"})
from gi.repository import GLib  # noqa: E402

title = sys.argv[1]
GLib.set_prgname(sys.argv[2] if len(sys.argv) > 2 else "probe")

from gi.repository import Atk, Gdk, Gtk  # noqa: E402


def say(event, **facts):
    print(json.dumps({"event": event, **facts}))


def named(widget, name):
    widget.get_accessible().set_name(name)
    return widget


def on_key(_window, event):
    key = Gdk.keyval_name(event.keyval)
    held = event.state & (Gdk.ModifierType.CONTROL_MASK | Gdk.ModifierType.SHIFT_MASK)
    say("key-down" if event.type == Gdk.EventType.KEY_PRESS else "key-up", key=key, held=int(held))
    if event.type != Gdk.EventType.KEY_PRESS:
        return
    if key == "F2":
        notes.get_buffer().set_text("")
        notes.grab_focus()
    elif key == "F3":
        dialog = Gtk.Dialog(title="Question", transient_for=window, modal=True)
        dialog.run()
        dialog.destroy()
    elif key == "F4":
        slow.append(True)
    elif slow:
        time.sleep(0.01)


def on_pad(_pad, event):
    if event.type == Gdk.EventType.SCROLL:
        across, down = event.get_scroll_deltas()[1:]
        smooth = ("right" if across > 0 else "left") if across else ("down" if down > 0 else "up")
        say("wheel", way=smooth if across or down else event.direction.value_nick)
    elif event.type == Gdk.EventType.MOTION_NOTIFY:
        say("move", x=int(event.x), y=int(event.y))
    else:
        say(event.type.value_nick, button=event.button, x=int(event.x), y=int(event.y))


slow = []
window = Gtk.Window(title=title, default_width=420, default_height=320)
window.connect("destroy", Gtk.main_quit)
window.connect("key-press-event", on_key)
window.connect("key-release-event", on_key)
window.connect("notify::is-active", lambda *_: say("active", on=window.is_active()))

notes = named(Gtk.TextView(wrap_mode=Gtk.WrapMode.CHAR), "Notes")
notes.get_buffer().connect("changed", lambda buffer: say("text", text=buffer.props.text))
scroller = Gtk.ScrolledWindow(child=notes, expand=True)

pad = named(Gtk.DrawingArea(expand=True), "Pad")
pad.get_accessible().set_role(Atk.Role.PUSH_BUTTON)
mask = Gdk.EventMask
pad.add_events(
    mask.BUTTON_PRESS_MASK | mask.BUTTON_RELEASE_MASK | mask.POINTER_MOTION_MASK | mask.SCROLL_MASK
)
pad.add_events(mask.SMOOTH_SCROLL_MASK)
for signal in ("button-press-event", "button-release-event", "motion-notify-event", "scroll-event"):
    pad.connect(signal, on_pad)
style = Gtk.CssProvider()
style.load_from_data(b"* { background: #00c800; } ")
green = Gtk.EventBox(child=pad)
green.get_style_context().add_provider(style, Gtk.STYLE_PROVIDER_PRIORITY_USER)

parcel, tray, tiny = Gtk.Button(label="Parcel"), Gtk.Button(label="Tray"), Gtk.Button(label="x")
parcel.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
parcel.drag_source_add_text_targets()
parcel.connect("drag-data-get", lambda _widget, _drag, data, *_: data.set_text("parcel", -1))
tray.drag_dest_set(Gtk.DestDefaults.ALL, [], Gdk.DragAction.COPY)
tray.drag_dest_add_text_targets()
tray.connect("drag-data-received", lambda _widget, _drag, _x, _y, data, *_: say("drop", text=data.get_text()))
named(tiny, "Tiny").connect("clicked", lambda _: say("clicked"))

row = Gtk.Box()
row.pack_start(parcel, True, True, 0)
row.pack_start(tray, True, True, 0)
row.pack_end(tiny, False, False, 0)
column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
for part in (scroller, green, row):
    column.add(part)
window.add(column)
window.show_all()
Gtk.main()
