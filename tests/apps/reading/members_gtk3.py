"""A GTK 3 list that draws its cells from objects and never announces a change, as many C programs do."""

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

members = [["Ada", "Lyon", "12.50"], ["Grace", "Wien", "7.00"], ["Barbara", "Porto", "130.00"]]
store = Gtk.ListStore(int)
for number in range(len(members)):
    store.append([number])
table = Gtk.TreeView(model=store)


def fill_cell(_column, renderer, model, row, place):
    renderer.set_property("text", members[model[row][0]][place])


for place, title in enumerate(("Member", "Town", "Fee")):
    table.insert_column_with_data_func(-1, title, Gtk.CellRendererText(), fill_cell, place)
    table.get_column(place).set_min_width(120)
table.get_selection().select_path(1)

# Each of this table's columns is drawn by the same renderer.
towns = Gtk.ListStore(str, str)
for row in (["Lyon", "France"], ["Wien", "Austria"], ["Porto", "Portugal"]):
    towns.append(row)
shared, renderer = Gtk.TreeView(model=towns), Gtk.CellRendererText()
for place, title in enumerate(("Town", "Country")):
    shared.append_column(Gtk.TreeViewColumn(title, renderer, text=place))
shared.get_selection().select_path(0)
shared.get_accessible().set_name("Towns")
table.get_accessible().set_name("Members")


def edit(_button, place, text):
    members[1][place] = text
    table.queue_draw()


column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
for label, *change in (("Rename", 0, "Margaret"), ("Raise fee", 2, "9.00")):
    button = Gtk.Button(label=label)
    button.connect("clicked", edit, *change)
    column.add(button)
column.add(table)
column.add(shared)
window = Gtk.Window(title="Members gtk3", child=column)
window.show_all()
Gtk.main()
