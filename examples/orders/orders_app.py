#!/usr/bin/python3
"""An ordinary GTK 3 order form, which knows nothing of deskhand.

Usage: /usr/bin/python3 orders_app.py [FILE]. Each saved order is added to FILE (saved-orders.csv).
"""

import csv
import sys
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

COLUMNS = ["order_no", "customer", "product", "quantity", "country", "urgent"]
COUNTRIES = ["Brazil", "China", "France", "Germany", "Japan", "Spain", "Sweden", "United Kingdom"]


class Orders(Gtk.Window):
    def __init__(self, path):
        super().__init__(title="Orders", border_width=14, default_width=460)
        self.path = path
        self.count = 0
        self.order_no = Gtk.Entry(hexpand=True)
        self.customer = Gtk.Entry()
        self.product = Gtk.Entry()
        self.quantity = Gtk.SpinButton.new_with_range(0, 9999, 1)
        self.country = Gtk.ComboBoxText()
        for country in COUNTRIES:
            self.country.append_text(country)
        self.urgent = Gtk.CheckButton(label="Urgent")
        self.status = Gtk.Label(label="Ready", xalign=0)
        save = Gtk.Button(label="Save")
        save.connect("clicked", self.save)
        clear = Gtk.Button(label="Clear")
        clear.connect("clicked", self.clear)

        grid = Gtk.Grid(row_spacing=8, column_spacing=12)
        labelled = {
            "Order no:": self.order_no,
            "Customer:": self.customer,
            "Product:": self.product,
            "Quantity:": self.quantity,
            "Country:": self.country,
        }
        for row, (text, field) in enumerate(labelled.items()):
            grid.attach(Gtk.Label(label=text, xalign=1, mnemonic_widget=field), 0, row, 1, 1)
            grid.attach(field, 1, row, 1, 1)
        buttons = Gtk.ButtonBox(layout_style=Gtk.ButtonBoxStyle.END, spacing=8)
        buttons.add(clear)
        buttons.add(save)
        grid.attach(self.urgent, 1, 5, 1, 1)
        grid.attach(buttons, 0, 6, 2, 1)
        grid.attach(self.status, 0, 7, 2, 1)
        self.add(grid)

    def save(self, _button):
        if not self.customer.get_text().strip():
            self.refuse("Customer is required.")
            return
        self.quantity.update()
        order = [
            self.order_no.get_text(),
            self.customer.get_text(),
            self.product.get_text(),
            self.quantity.get_value_as_int(),
            self.country.get_active_text() or "",
            "yes" if self.urgent.get_active() else "no",
        ]
        with self.path.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([order] if file.tell() else [COLUMNS, order])
        self.count += 1
        self.clear()
        self.status.set_text(f"Saved {order[0]} ({self.count} this session)")

    def clear(self, _button=None):
        for entry in (self.order_no, self.customer, self.product):
            entry.set_text("")
        self.quantity.set_value(0)
        self.country.set_active(-1)
        self.urgent.set_active(False)

    def refuse(self, reason):
        dialog = Gtk.MessageDialog(
            transient_for=self, message_type=Gtk.MessageType.ERROR, buttons=Gtk.ButtonsType.OK, text=reason
        )
        dialog.run()
        dialog.destroy()


if __name__ == "__main__":
    GLib.set_prgname("orders")
    window = Orders(Path(sys.argv[1] if len(sys.argv) > 1 else "saved-orders.csv"))
    window.connect("destroy", Gtk.main_quit)
    window.show_all()
    Gtk.main()
