"""What the recorder writes for input to trees that are built by hand."""

import time

import pytest
import yaml

from deskhand.automation.recorder.interpreter import InputInterpreter
from deskhand.automation.recorder.program_view import ProgramView
from deskhand.automation.recorder.recorded_flow import RecordedFlow
from deskhand.automation.recorder.session import Recording
from deskhand.desktop.element import Element, Window
from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.input_capture import ClickEvent, KeyEvent

NATIVE = ScreenWindow("0x1", "Stock", "stock", 1, Rect(0, 0, 500, 500), Rect(0, 0, 500, 500), focused=True)
WINDOW = Window("w1", "Stock", "stock", 1, native=NATIVE)


def key(chord):
    *modifiers, name = chord.split("+")
    return KeyEvent(name, tuple(modifiers))


class Program:
    """A field, a part with no tree and a grid. The test says where the focus is and what they show."""

    def __init__(self, focus):
        self.focus, self.name, self.rows = focus, "Acme", [["Nut", "5"], ["Bolt", "7"]]
        self.interpreter = InputInterpreter(self.view(), lambda root: root)
        self.interpreter.observe(self.view())

    def view(self):
        def make(handle, role, name="", *children, value=None):
            element = Element(
                WINDOW, handle, role, name, value, frozenset(["focused"] * (handle == self.focus))
            )
            for child in children:
                element.adopt(child)
            return element

        titles = make(
            "titles", "row", "", *(make(title, "columnheader", title) for title in ("Item", "Count"))
        )
        rows = [
            make(f"{y}", "row", "", *(make(f"{y},{x}", "cell", text) for x, text in enumerate(row)))
            for y, row in enumerate(self.rows)
        ]
        field, drawn = make("name", "textbox", "Name", value=self.name), make("drawn", "generic")
        root = make(
            "root",
            "window",
            "Stock",
            field,
            make("ok", "button", "OK"),
            drawn,
            make("grid", "table", "", titles, *rows),
        )
        return ProgramView({WINDOW.id: root}, [NATIVE], {field: Rect(100, 100, 50, 20)}, time.monotonic())

    def gets(self, *events, **changes):
        """Has the recorder see these keys or clicks, and then the program as they left it."""
        for event in events:
            self.interpreter.observe(self.view())
            self.interpreter.handle(key(event) if isinstance(event, str) else event, time.monotonic())
        vars(self).update(changes)
        self.interpreter.observe(self.view())

    def flow(self):
        """Returns each step's tool with its arguments, the defaults and the warnings."""
        self.interpreter.finish()
        titles, controls = {WINDOW.id: ["Stock"]}, {WINDOW.id: {}}
        flow = RecordedFlow(Recording(self.interpreter.actions, self.interpreter.left_out, titles, controls))
        steps = [next(iter(step.items())) for step in yaml.safe_load(flow.text())["steps"] or ()]
        return (
            [(tool, *list(args.values())[1:]) for tool, args in steps],
            flow.defaults,
            "\n".join(flow.warnings),
        )


def test_keys_that_follow_a_tab_from_a_field_into_a_part_with_no_tree_are_kept_as_values():
    program = Program("name")
    program.gets("tab", focus="drawn")
    program.gets("shift+a", "x", "backspace", " ", "b", "tab", "tab", KeyEvent("", (), "7"), "", "enter")
    steps, defaults, warnings = program.flow()
    assert steps == [
        ("ui_focus", "textbox:Name"),
        ("ui_press", "tab"),
        ("ui_type", "{{ text }}"),
        ("ui_press", "tab tab"),
        ("ui_type", "{{ text_2 }}"),
        ("ui_press", "enter"),
    ]
    assert defaults == {"text": "A b", "text_2": "7"}
    assert "step 5 lacks characters" in warnings
    assert "blind" in warnings


def test_a_value_that_is_typed_over_the_same_one_is_a_step_and_selecting_it_is_not():
    program = Program("name")
    program.gets("ctrl+a", "shift+a", *"cme", "tab", focus="0,0")
    program.gets("tab", focus="name")
    assert program.flow() == ([("ui_set_value", "textbox:Name", "{{ name }}")], {"name": "Acme"}, "")


@pytest.mark.parametrize("keys", [["1", "2"], ["ctrl+v"]])
def test_a_changed_cell_is_named_by_its_row_and_the_keys_that_led_there_are_left_out(keys):
    program = Program("0,1")
    program.gets("down", focus="1,1")
    program.gets("f2", "ctrl+a", *keys, "enter", rows=[["Nut", "5"], ["Bolt", "12"]])
    step = ("ui_set_value", "table >> row:{{ item }} >> column=Count", "{{ count }}")
    assert program.flow() == ([step], {"item": "Bolt", "count": "12"}, "")


def test_selecting_a_text_is_left_out_also_where_the_click_was_slow_to_move_the_focus():
    program = Program("ok")
    program.gets(ClickEvent((110, 110), "left"), "ctrl+a", "x", focus="name", name="x")
    assert program.flow()[0] == [("ui_set_value", "textbox:Name", "{{ name }}")]


def test_arrow_keys_that_choose_a_row_become_a_click_on_it():
    program = Program("0,0")
    program.gets("down", focus="1,0")
    assert program.flow()[0] == [("ui_click", "cell:Bolt")]


def test_input_with_no_effect_that_shows_is_named():
    program = Program("name")
    program.gets(ClickEvent((9, 9), "left"), "alt+q")
    steps, _, warnings = program.flow()
    assert not steps
    assert 'nothing was seen to change: input to window "Stock"' in warnings
    assert "alt+q" in warnings


def types_unread(program, *more):
    """Has the recorder fall behind, so that it reads nothing between a click on the field and these keys."""
    for event in (ClickEvent((110, 110), "left"), *map(key, ["x", "tab", *more])):
        program.interpreter.handle(event, time.monotonic())
    program.gets(name="Acmex", focus="ok")


def test_a_field_that_was_clicked_typed_in_and_left_before_any_read_is_no_missing_step():
    types_unread(program := Program("name"))
    assert program.flow() == ([("ui_set_value", "textbox:Name", "{{ name }}")], {"name": "Acmex"}, "")


def test_a_command_before_that_field_is_read_does_leave_a_missing_step():
    types_unread(program := Program("name"), "ctrl+s")
    assert "is missing" in program.flow()[2]
