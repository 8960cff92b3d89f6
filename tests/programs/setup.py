"""What a person does to a program before the job, done with xdotool."""

from pathlib import Path

from tests.desktop.fixtures import SYSTEM_PYTHON, eventually


def own_home(folder):
    """Makes an empty home in `folder`, and returns the variables that keep a program inside it."""
    home = folder / "home"
    places = {
        "HOME": home,
        "XDG_CONFIG_HOME": home / ".config",
        "XDG_CACHE_HOME": home / ".cache",
        "XDG_DATA_HOME": home / ".local/share",
        "XDG_STATE_HOME": home / ".local/state",
    }
    for place in places.values():
        place.mkdir(parents=True, exist_ok=True)
    return {name: str(place) for name, place in places.items()}


def write_gsettings(folder, settings):
    """Stores GSettings in the home that `own_home` made, and returns the variables that select them."""
    keyfile = folder / "home/.config/glib-2.0/settings/keyfile"
    keyfile.parent.mkdir(parents=True)
    keyfile.write_text(settings)
    return {"GSETTINGS_BACKEND": "keyfile"}


def window(desktop, title):
    """Waits for a window whose title matches this regex, and returns its X11 id."""
    found = eventually(
        lambda: desktop.run("xdotool", "search", "--onlyvisible", "--name", title), f"the window {title!r}"
    )
    return found.split()[-1]


def activate(desktop, title):
    """Gives a window the keyboard, and returns its X11 id."""
    wanted = window(desktop, title)

    def is_active():
        desktop.run("xdotool", "windowactivate", wanted)
        return desktop.run("xdotool", "getactivewindow") == wanted

    eventually(is_active, f"{title!r} to become active")
    return wanted


def press(desktop, title, *keys):
    """Presses keys, in xdotool's spelling, in a window."""
    activate(desktop, title)
    desktop.run("xdotool", "key", *keys)


def click(desktop, title, x, y, times=1):
    """Clicks at a point counted from a window's top left corner."""
    target = activate(desktop, title)
    desktop.run(
        "xdotool", "mousemove", "--window", target, x, y, "click", "--repeat", times, "--delay", 50, 1
    )


def middle_of(desktop, program, role, name):
    """Waits until a program shows an element of this AT-SPI role and name, and returns its middle."""
    command = (SYSTEM_PYTHON, Path(__file__).with_name("find_element.py"), program.pid, role, name)
    return eventually(lambda: desktop.run(*command), f"the {role} {name!r}").split()


def click_on(desktop, program, role, name):
    """Clicks an element, once it shows."""
    desktop.run("xdotool", "mousemove", *middle_of(desktop, program, role, name), "click", 1)
