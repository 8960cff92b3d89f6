"""A real form in Tk, which offers no accessibility tree. Each thing it is made to do is a line of JSON."""

import argparse
import json
import tkinter as tk
from tkinter import font, messagebox, ttk

LABELS = {
    "customer": ("Customer:", "客户："),
    "product": ("Product name:", "产品名称："),
    "quantity": ("Quantity:", "数量："),
    "reference": ("Reference:", "国家编号："),
    "urgent": ("Urgent", "加急"),
    "shipping": ("Shipping:", "运输："),
    "country": ("Country:", "国家："),
    "count": ("Boxes:", "箱数："),
    "pin": ("PIN:", "密码："),
    "code": ("Code:", "代码："),
    "locked": ("Account:", "账户："),
    "notes": ("Notes:", "备注："),
}
COUNTRIES = "Austria Belgium Brazil Canada China Denmark Egypt France Germany India Japan Kenya Norway Peru"


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--title", default="Tk form")
    add("--fields", default="customer,product,quantity,reference")
    add("--scale", type=float, default=1)
    add("--theme", help="a ttk theme; without one, the classic widgets")
    add("--chinese", action="store_true")
    add("--above", action="store_true", help="labels stand above their fields")
    add("--dialog", action="store_true", help="a message box tells of each save")
    add("--refuse", help="refuse a row that holds this text")
    add("--twins", action="store_true", help="two buttons are named Remove")
    add("--icons", action="store_true", help="shapes with no text, and Swap exchanges them")
    add("--menu", action="store_true")
    return parser.parse_args()


def say(**event):
    print(json.dumps(event, ensure_ascii=False), flush=True)


class Form:
    def __init__(self, settings):
        self.settings = settings
        self.root = root = tk.Tk()
        root.title(settings.title)
        for name in font.names():
            font.nametofont(name).configure(family="DejaVu Sans", size=-round(13 * settings.scale))
        self.kit = ttk if settings.theme else tk
        if settings.theme:
            ttk.Style().theme_use(settings.theme)
        self.pad = {"padx": round(6 * settings.scale), "pady": round(3 * settings.scale)}
        self.body = self.kit.Frame(root)
        self.body.pack(fill="both", expand=True)
        self.values, self.count = {}, 0
        for name in settings.fields.split(","):
            self.add_field(name)
        self.add_buttons()
        self.status = self.kit.Label(self.body, anchor="w")
        self.status.grid(columnspan=2, sticky="we", **self.pad)
        if settings.icons:
            self.add_icons()
        if settings.menu:
            self.add_menu()

    def add_field(self, name):
        row, label = self.body.grid_size()[1], LABELS[name][self.settings.chinese]
        if name != "urgent":
            self.kit.Label(self.body, text=label).grid(row=row, sticky="w", **self.pad)
        self.values[name] = tk.StringVar(value=self.blank(name))
        place = {"row": row + 1, "column": 0} if self.settings.above else {"row": row, "column": 1}
        self.widget(name, label, self.values[name]).grid(sticky="w", **place, **self.pad)

    def widget(self, name, label, value):
        kit, body = self.kit, self.body
        if name == "urgent":
            return kit.Checkbutton(body, text=label, variable=value, onvalue="yes", offvalue="no")
        if name == "shipping":
            group = kit.Frame(body)
            for choice in ("Standard", "Express", "Pickup"):
                kit.Radiobutton(group, text=choice, value=choice, variable=value).pack(side="left")
            return group
        if name == "country":
            return ttk.Combobox(body, textvariable=value, values=COUNTRIES, state="readonly")
        if name == "count":
            return kit.Spinbox(body, textvariable=value, from_=0, to=999, width=8)
        if name == "notes":
            self.notes = tk.Text(body, width=28, height=4, font="TkTextFont")
            return self.notes
        entry = kit.Entry(body, textvariable=value, width=28, show="*" if name == "pin" else "")
        if name == "code":  # it drops what is typed after four characters
            entry.configure(validate="key", validatecommand=(body.register(lambda new: len(new) <= 4), "%P"))
        if name == "locked":  # it looks like any other
            entry.configure(
                state="disabled", **({} if self.settings.theme else {"disabledbackground": "white"})
            )
        return entry

    def add_buttons(self):
        bar = self.kit.Frame(self.body)
        bar.grid(columnspan=2, **self.pad)
        save, clear = ("保存", "清空") if self.settings.chinese else ("Save", "Clear")
        buttons = [(save, self.save), (clear, self.clear)]
        buttons += [("Remove", lambda n=n: say(removed=n)) for n in range(2 * self.settings.twins)]
        buttons += [("Swap", self.swap)] * self.settings.icons
        for text, command in buttons:
            self.kit.Button(bar, text=text, command=command).pack(side="left", **self.pad)

    def add_icons(self):
        self.canvas = canvas = tk.Canvas(self.body, width=360, height=120, highlightthickness=0)
        canvas.grid(columnspan=2)
        canvas.create_oval(40, 40, 80, 80, fill="red", outline="", tags="circle")
        canvas.create_polygon(280, 80, 300, 40, 320, 80, fill="blue", tags="triangle")
        for tag in ("circle", "triangle"):
            canvas.tag_bind(tag, "<Button-1>", lambda _event, tag=tag: say(clicked=tag))
        self.root.after(50, self.tell_places)

    def tell_places(self):
        self.root.update()
        x, y = self.canvas.winfo_x(), self.canvas.winfo_y()
        say(places={"circle": [x + 60, y + 60], "triangle": [x + 300, y + 66]})

    def swap(self):
        self.canvas.move("circle", 240, 0)
        self.canvas.move("triangle", -240, 0)
        self.root.update()
        say(swapped=True)

    def add_menu(self):
        bar = tk.Menu(self.root)
        for title, items in {"File": ("Open", "Export"), "Help": ("About",)}.items():
            menu = tk.Menu(bar, tearoff=False)
            bar.add_cascade(label=title, menu=menu)
            for item in items:
                menu.add_command(label=item, command=lambda item=item: say(chose=item))
        self.root.configure(menu=bar)

    def blank(self, name):
        return {"urgent": "no", "shipping": "Standard", "count": "0"}.get(name, "")

    def clear(self):
        for name, value in self.values.items():
            value.set(self.blank(name))
        if "notes" in self.values:
            self.notes.delete("1.0", "end")

    def save(self):
        row = {name: value.get() for name, value in self.values.items()}
        if "notes" in row:
            row["notes"] = self.notes.get("1.0", "end-1c")
        if self.settings.refuse in row.values():
            messagebox.showerror("Error", "That customer is not known.")
            return
        say(saved=row)
        self.count += 1
        if self.settings.dialog:
            messagebox.showinfo("Done", "The record was saved.")
        self.clear()
        self.status.configure(text=f"{'已保存' if self.settings.chinese else 'Saved record'} {self.count}")


if __name__ == "__main__":
    Form(options()).root.mainloop()
