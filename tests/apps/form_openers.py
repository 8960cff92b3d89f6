"""A window with many kinds of control that open one form. Each row is saved with the way that opened it.

Arguments: the toolkit (gtk3, gtk4 or qt), and the file for the rows.
"""

import json
import sys

TITLE = "Openers"


def save(way, name):
    with open(sys.argv[2], "a", encoding="utf-8") as file:
        print(json.dumps([way, name]), file=file)


def run_gtk3():
    import gi

    gi.require_version("Gtk", "3.0")
    from gi.repository import Gtk

    def open_form(way):
        form, name, button = Gtk.Window(title="Guest"), Gtk.Entry(), Gtk.Button(label="OK")
        button.connect("clicked", lambda _: (save(way, name.get_text()), status.set_text("Saved")))
        button.connect("clicked", lambda _: form.destroy())
        form.add(column(Gtk.Label(label="Name"), name, button))
        form.show_all()
        status.set_text("")

    def opener(widget, signal, way):
        widget.connect(signal, lambda *_: open_form(way))
        return widget

    def column(*widgets):
        box = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
        for widget in widgets:
            box.add(widget)
        return box

    bar, menu, tools, tabs, status = Gtk.MenuBar(), Gtk.Menu(), Gtk.Toolbar(), Gtk.Notebook(), Gtk.Label()
    menu.add(opener(Gtk.MenuItem(label="New"), "activate", "menu"))
    bar.add(Gtk.MenuItem(label="File", submenu=menu))
    tools.add(opener(Gtk.ToolButton(label="New"), "clicked", "tool"))
    store = Gtk.ListStore(str)
    for room in ("Attic", "Cellar"):
        store.append([room])
    rooms, book = Gtk.TreeView(model=store), Gtk.Button(label="Book")
    rooms.append_column(Gtk.TreeViewColumn("Room", Gtk.CellRendererText(), text=0))
    book.connect("clicked", lambda _: open_form(store[rooms.get_selection().get_selected()[1]][0]))
    halves = [column(Gtk.TreeView(), opener(Gtk.Button(label="Add"), "clicked", way)) for way in "AB"]
    tabs.append_page(column(*halves), Gtk.Label(label="Start"))
    above, below = (opener(Gtk.Button(label="Invite"), "clicked", "twin") for _ in range(2))
    tabs.append_page(column(above, rooms, below, book), Gtk.Label(label="Rooms"))
    window = Gtk.Window(title=TITLE, default_width=400, default_height=300)
    popup = Gtk.Menu()
    popup.add(opener(Gtk.MenuItem(label="New", visible=True), "activate", "popup"))
    window.add(column(bar, tools, Gtk.MenuButton(label="More", popup=popup), tabs, status))
    window.show_all()
    Gtk.main()


def run_gtk4():
    import gi

    gi.require_version("Gtk", "4.0")
    from gi.repository import Gio, GLib, Gtk

    def open_form(*_):
        form, name, button = Gtk.Window(title="Guest"), Gtk.Entry(), Gtk.Button(label="OK")
        button.connect("clicked", lambda _: (save("menu", name.get_text()), status.set_text("Saved")))
        button.connect("clicked", lambda _: form.destroy())
        form.set_child(line(Gtk.Label(label="Name"), name, button))
        form.present()
        status.set_text("")

    def line(*widgets):
        box = Gtk.Box()
        for widget in widgets:
            box.append(widget)
        return box

    window, status = Gtk.Window(title=TITLE, default_width=400, default_height=300), Gtk.Label()
    menu, actions, new = Gio.Menu(), Gio.SimpleActionGroup(), Gio.SimpleAction(name="new")
    item = Gio.MenuItem.new("New", "guests.new")
    item.set_attribute_value("accel", GLib.Variant("s", "<Control>n"))
    menu.append_item(item)
    new.connect("activate", open_form)
    actions.add_action(new)
    window.insert_action_group("guests", actions)
    window.set_child(line(Gtk.MenuButton(tooltip_text="File", menu_model=menu, valign="start"), status))
    window.present()
    GLib.MainLoop().run()


def run_qt():
    from PyQt5 import QtWidgets as Qt

    def open_form(way):
        form = Qt.QDialog(window, windowTitle="Guest")
        name, button, layout = Qt.QLineEdit(), Qt.QPushButton("OK"), Qt.QFormLayout(form)
        layout.addRow("Name", name)
        layout.addRow(button)
        button.clicked.connect(lambda: (save(way, name.text()), status.setText("Saved"), form.close()))
        form.show()
        status.clear()

    app = Qt.QApplication([])
    window, tabs, status = Qt.QMainWindow(windowTitle=TITLE), Qt.QTabWidget(), Qt.QLabel()
    window.menuBar().addMenu("&File").addAction("&New", lambda: open_form("menu"))
    tools, more, menu = window.addToolBar("Tools"), Qt.QToolButton(text="More"), Qt.QMenu()
    tools.addAction("New", lambda: open_form("tool"))
    menu.addAction("New", lambda: open_form("popup"))
    more.setMenu(menu)
    more.setPopupMode(Qt.QToolButton.InstantPopup)
    tools.addWidget(more)
    page, rooms, book = Qt.QWidget(), Qt.QListWidget(), Qt.QPushButton("Book")
    rooms.addItems(["Attic", "Cellar"])
    book.clicked.connect(lambda: open_form(rooms.selectedItems()[0].text()))
    layout = Qt.QVBoxLayout(page)
    layout.addWidget(rooms)
    layout.addWidget(book)
    tabs.addTab(Qt.QWidget(), "Start")
    tabs.addTab(page, "Rooms")
    window.setCentralWidget(tabs)
    window.statusBar().addWidget(status)
    window.show()
    app.exec()


{"gtk3": run_gtk3, "gtk4": run_gtk4, "qt": run_qt}[sys.argv[1]]()
