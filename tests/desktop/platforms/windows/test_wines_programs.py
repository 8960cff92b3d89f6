"""Wine's own Registry Editor, Wine configuration and Notepad, judged by the registry and the saved file."""

import os
import sys
from pathlib import Path

import pytest

from fixtures.desktop import eventually
from tests.desktop.platforms.programs import running

SYSTEM = Path(os.getenv("WINDIR", ""), "system32")

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(sys.platform != "win32" or not (SYSTEM / "winecfg.exe").exists(), reason="for Wine"),
]


def store(key, **values):
    import winreg

    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, key) as opened:
        for name, value in values.items():
            winreg.SetValueEx(opened, name, 0, winreg.REG_SZ, value)


def stored(key, name):
    import winreg

    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, key) as opened:
        values = (winreg.EnumValue(opened, index) for index in range(winreg.QueryInfoKey(opened)[1]))
        return next((value for found, value, _ in values if found == name), None)


def test_the_registry_editor_opens_the_value_named(box):
    key = r"Software\Fruit"
    store(key, Apple="red", Banana="green", Cherry="red")
    store(r"Software\Microsoft\Windows\CurrentVersion\Applets\Regedit", LastKey=rf"HKEY_CURRENT_USER\{key}")
    with running(box, "Registry Editor", "regedit.exe") as editor:
        editor("select", "cell:Apple")
        editor("double_click", "cell:Banana")
        editor("set_value", "textbox:Value data", window="Edit String", value="yellow")
        editor("click", "button:OK", window="Edit String")
        eventually(lambda: stored(key, "Banana") == "yellow", "the value to be stored", 20)
    assert stored(key, "Apple") == "red"


def test_the_configuration_stores_a_choice_and_a_text(box):
    with running(box, "Wine configuration", "winecfg.exe") as settings:
        settings("select", "tab:Desktop Integration")
        settings("select", "tab:Graphics")
        settings("check", "checkbox:Automatically capture the mouse in full-screen windows")
        settings("select", "tab:Libraries")
        settings("set_value", "combobox", value="cabinet")
        settings("click", "button:Add")
        settings("click", "button:OK")
        assert settings.process.wait(60) == 0
    assert stored(r"Software\Wine\X11 Driver", "GrabFullscreen") == "Y"
    assert stored(r"Software\Wine\DllOverrides", "cabinet") == "native,builtin"


def test_notepad_saves_the_text_that_was_set(box, tmp_path):
    (file := tmp_path / "note.txt").write_text("old")
    with running(box, "note.txt - Notepad", "notepad.exe", file) as notepad:
        notepad("set_value", "textbox", value="Call Acme")
        notepad("press", keys="ctrl+s", window="Notepad", foreground=True)
        eventually(lambda: file.read_text() == "Call Acme", "the file to be saved", 20)
