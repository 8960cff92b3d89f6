"""The widgets of form.py in GTK 3 or GTK 4."""

from gi.repository import GLib, Gtk

GTK4 = Gtk.get_major_version() == 4


def box(*children, vertical=True):
    made = Gtk.Box(orientation=Gtk.Orientation(int(vertical)), spacing=6)
    for child in children:
        (made.append if GTK4 else made.add)(child)
    return made


def holding(container, child):
    (container.set_child if GTK4 else container.add)(child)
    return container


def button(label, action):
    made = Gtk.Button(label=label, use_underline=True)
    made.connect("clicked", lambda _: action())
    return made


def show(window):
    window.present() if GTK4 else window.show_all()


class Widgets:
    def __init__(self, form):
        GLib.set_prgname(f"form-{form.settings.toolkit}")
        Gtk.init() if GTK4 else Gtk.init([])
        self.form = form
        self.launcher = self.window = None

    def run(self):
        GLib.MainLoop().run()

    def later(self, milliseconds, action):
        GLib.timeout_add(milliseconds, action)

    def open_launcher(self, title):
        self.launcher = holding(Gtk.Window(title=title), box(button("_New", self.form.open)))
        show(self.launcher)

    def open_form(self):
        self.getters, self.setters = {}, {}
        self.status = Gtk.Label(label="Ready")
        self.clock = Gtk.Label()
        self.body = self.pages()
        buttons = [button("_New", self.form.new), button("_Save", self.form.save)]
        buttons = buttons[1:] if self.form.settings.stays else buttons
        parts = [self.body, box(*buttons, vertical=False), self.status, self.clock]
        if "list" in self.form.evidence:
            self.list = Gtk.ListBox() if GTK4 else Gtk.TreeView(model=Gtk.ListStore(str))
            if not GTK4:
                self.list.append_column(Gtk.TreeViewColumn("Entered", Gtk.CellRendererText(), text=0))
            parts.append(holding(Gtk.ScrolledWindow(min_content_height=70), self.list))
        if not GTK4:
            parts.insert(0, self.menu())
        self.window = Gtk.Window(title=self.form.settings.title, transient_for=self.launcher)
        self.save_on_ctrl_s()
        show(holding(self.window, box(*parts)))

    def menu(self):
        bar, file, save = Gtk.MenuBar(), Gtk.MenuItem(label="File"), Gtk.MenuItem(label="Store record")
        save.connect("activate", lambda _: self.form.save())
        file.set_submenu(holding(Gtk.Menu(), save))
        return holding(bar, file)

    def save_on_ctrl_s(self):
        def pressed(*_):
            self.form.save()
            return True

        if GTK4:
            trigger = Gtk.ShortcutTrigger.parse_string("<Control>s")
            keys = Gtk.ShortcutController()
            keys.add_shortcut(Gtk.Shortcut.new(trigger, Gtk.CallbackAction.new(pressed)))
            self.window.add_controller(keys)
        else:
            keys = Gtk.AccelGroup()
            keys.connect(*Gtk.accelerator_parse("<Control>s"), 0, pressed)
            self.window.add_accel_group(keys)

    def pages(self):
        grids = {}
        style = self.form.settings.labels
        for row, (name, (text, kind, choices, page)) in enumerate(self.form.fields.items()):
            grid = grids.setdefault(page, Gtk.Grid(column_spacing=8, row_spacing=2))
            widget, self.getters[name], self.setters[name] = self.field(text, kind, choices)
            grid.attach(widget, 1, 2 * row + 1, 1, 1)
            if kind not in ("check", "radio"):
                label = Gtk.Label(label=f"{text}:", xalign=0)
                if style == "linked":
                    label.set_mnemonic_widget(widget)
                grid.attach(label, *((1, 2 * row) if style == "above" else (0, 2 * row + 1)), 1, 1)
        if len(grids) == 1:
            return grid
        notebook = Gtk.Notebook()
        for page, grid in grids.items():
            notebook.append_page(grid, Gtk.Label(label=page))
        return notebook

    def field(self, text, kind, choices):
        """A widget, with the functions that read and set it."""
        if kind in ("text", "password"):
            entry = Gtk.Entry(visibility=kind == "text", max_length=60)
            return entry, entry.get_text, entry.set_text
        if kind == "lines":
            view = Gtk.TextView(height_request=50, width_request=200)
            return view, lambda: view.get_buffer().props.text, view.get_buffer().set_text
        if kind in ("spin", "decimal"):
            spin = Gtk.SpinButton.new_with_range(0, *((999, 1) if kind == "spin" else (9999, 0.01)))
            return spin, spin.get_value_as_int if kind == "spin" else spin.get_value, spin.set_value
        if kind == "check":
            check = Gtk.CheckButton(label=text)
            return check, check.get_active, check.set_active
        if kind == "radio":
            return self.radios(text, choices)
        if kind == "combo" and GTK4:  # its older combo box shows no options in the tree
            drop = Gtk.DropDown.new_from_strings(choices)
            return drop, lambda: choices[drop.get_selected()], lambda c: drop.set_selected(choices.index(c))
        combo = Gtk.ComboBoxText(has_entry=kind != "combo")
        for choice in choices:
            combo.append(choice, choice)
        choose = combo.set_active_id if kind == "combo" else combo.get_child().set_text
        return combo, combo.get_active_text, choose

    def radios(self, text, choices):
        radios = {}
        for choice in choices:
            radios[choice] = (Gtk.CheckButton if GTK4 else Gtk.RadioButton)(label=choice)
            if choice != choices[0]:
                radios[choice].props.group = radios[choices[0]]
        return (
            holding(Gtk.Frame(label=text), box(*radios.values(), vertical=False)),
            lambda: next(choice for choice, radio in radios.items() if radio.get_active()),
            lambda choice: radios[choice].set_active(True),
        )

    def dialog(self, kind, title, text, then):
        dialog = Gtk.MessageDialog(
            transient_for=self.window,
            modal=True,
            title=title,
            text=text,
            message_type=getattr(Gtk.MessageType, kind.upper(), Gtk.MessageType.OTHER),
            buttons=Gtk.ButtonsType.YES_NO if kind == "question" else Gtk.ButtonsType.OK,
        )

        def answered(_dialog, response):
            dialog.destroy()
            if then and response != Gtk.ResponseType.NO:
                then()

        if GTK4:
            dialog.connect("response", answered)
            dialog.present()
        else:
            answered(dialog, dialog.run())

    def add_to_list(self, text):
        self.list.append(Gtk.Label(label=text)) if GTK4 else self.list.get_model().append([text])

    def close_form(self):
        self.window.destroy()

    def enable(self, enabled):
        self.body.set_sensitive(enabled)

    def set_status(self, text):
        self.status.set_text(text)

    def set_clock(self, text):
        self.clock.set_text(text)

    def set_title(self, text):
        self.window.set_title(text)
