"""A recorded flow meets a program that has changed: it fills the form rightly, or stops before it saves."""

import subprocess
from pathlib import Path

import pytest

from deskhand.automation.flow.repair import anchors_of, find_by_anchors, selector_of, stable_controls
from deskhand.desktop.element import Element, Window
from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails
from fixtures.real_models import SMALL
from tests.automation.person import recording

FULL = pytest.mark.full
ICONS = ROOT / "fixtures/apps/icons_gtk.py"
FLOW = """version: 1
steps:
  - ui_set_value: {window: TITLE, target: "textbox:Customer", value: "{{ customer }}"}
    fallbacks: [{label: Customer}, {after: "", before: "textbox:Product name"}]
  - ui_set_value: {window: TITLE, target: "textbox:Product name", value: "{{ product_name }}"}
    fallbacks: [{label: Product name}, {after: "textbox:Customer", before: "button:New"}]
  - ui_click: {window: TITLE, target: "button:Save"}
    expect: {text: Saved record}
windows:
  TITLE: ["textbox:Customer", "textbox:Product name", "button:New", "button:Save"]
"""
ROWS = [{"customer": name, "product": "Lamp"} for name in ("Acme", "North", "South")]


def tree(*names):
    window = Window("w", "Form", "form", 1)
    root = Element(window, "root", "window")
    for at, each in enumerate(names):
        role, _, name = each.rpartition(":")
        root.adopt(Element(window, str(at), role or "textbox", name))
    return root


@pytest.mark.parametrize(
    ("now", "found"),
    [
        (["Order", "Client", "Product", "Fax"], "Client"),
        (["Fax", "Product", "Customer name", "Order"], "Customer name"),
        (["Fax", "Product", "Client", "Order"], None),
        (["Order", "Fax", "Product", "Client"], None),  # a field that no step uses has taken its place
        (["Order", "Product", "Fax"], None),
        (["Order", "Customer number", "Product", "Client", "Fax"], None),
        (["Order", "Telefax", "Product", "Client"], None),  # two were reworded, and swapped
    ],
)
def test_a_reworded_field_is_known_only_when_nothing_else_could_be_it(now, found):
    then = tree("Order", "Customer", "Product", "Fax")
    recorded = [selector_of(each) for each in stable_controls(then)]
    element = find_by_anchors(tree(*now), "textbox:Customer", anchors_of(then.children[1]), recorded, None)
    assert (element and element.name) == found


def test_namesakes_are_told_apart_by_the_text_before_them_in_any_order():
    then = tree("label:Billing", "Name", "label:Delivery", "Name")
    now = tree("label:Delivery", "Name", "label:Billing", "Name")
    marks = anchors_of(then.children[1])
    assert find_by_anchors(then, "textbox:Name", marks, None, None) is then.children[1]
    assert find_by_anchors(now, "textbox:Name", marks, None, None) in (now.children[3], None)
    assert find_by_anchors(tree("label:Delivery", "Name"), "textbox:Name", marks, None, None) is None


def test_a_button_is_never_taken_for_one_of_another_name():
    assert anchors_of(tree("Customer", "button:Save").children[1]) == []


@pytest.fixture
def replay(box, table, workspace):
    def replay(app, flow=FLOW, **args):
        (workspace / "flow.yaml").write_text(flow.replace("TITLE", app.title))
        table(*(row["customer"] for row in ROWS))
        return box.invoke("run_flow", {"flow": "flow.yaml", "data": "rows.csv", **args})

    return replay


@pytest.mark.parametrize(
    "toolkit", ["gtk3", pytest.param("qt", marks=FULL), pytest.param("gtk4", marks=FULL)]
)
def test_reordered_and_reworded_fields_are_filled_and_the_repair_is_offered(form, replay, toolkit):
    app = form("--rename", "customer=Customer name", toolkit=toolkit, fields="product,customer")
    diff = replay(app)["repair"]["diff"].splitlines()
    assert app.rows == ROWS
    assert len([line for line in diff if line.startswith("+ ") and '"textbox:Customer name"' in line]) == 3


@FULL
def test_when_unsure_it_stops_with_a_screenshot_and_nothing_is_saved(form, replay):
    app = form("--rename", "customer=Client", fields="product,customer")
    with fails("NOT_FOUND", "line 3") as caught:
        replay(app)
    assert Path(caught.value.details["screenshot"]).read_bytes().startswith(b"\x89PNG")
    assert (app.rows, caught.value.details["unknown"]) == ([], False)


@FULL
@pytest.mark.parametrize("toolkit", ["gtk3", "qt"])
def test_a_moved_and_resized_window_in_another_theme_and_scale(desktop, form, monkeypatch, replay, toolkit):
    for name, value in {"GDK_SCALE": "2", "GTK_THEME": "HighContrast", "QT_SCALE_FACTOR": "1.5"}.items():
        monkeypatch.setenv(name, value)
    app = form("--labels", "above", "--rename", "customer=Client", toolkit=toolkit)
    desktop.run(
        "xdotool", "search", "--name", app.title, "windowmove", 40, 60, "windowsize", "--sync", 1100, 800
    )
    replay(app)
    assert app.rows == ROWS


@pytest.mark.parametrize("evidence", ["count", pytest.param("saved,clear", marks=FULL)])
def test_the_last_rows_message_is_not_taken_for_this_ones(form, replay, evidence):
    app = form("--delay", 150, "--evidence", evidence)
    replay(app, FLOW.replace("Saved record", "Saved"))
    assert app.rows == ROWS


@FULL
def test_an_expected_change_waits_for_a_slow_save_and_stops_at_a_complaint(form, replay):
    app = form("--delay", 300, "--evidence", "clear", "--refuse", "South", "--refusal", "status")
    with fails("FAILED", "Invalid customer: South"):
        replay(app, FLOW.replace("text: Saved record", "changed: true"))
    assert app.rows == ROWS[:2]


@FULL
def test_a_rule_against_a_tool_holds_for_a_table_too(form, home, request):
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\ntool = "ui_click"\n')
    app = form()
    with fails("DENIED"):
        request.getfixturevalue("replay")(app)
    assert app.rows == []


def test_a_recorded_value_does_not_stand_in_for_a_misnamed_column(box, table, workspace):
    flow = 'defaults: {client: Acme}\nsteps: [write_file: {path: a, content: "{{ client }}"}]'
    (workspace / "flow.yaml").write_text(flow)
    table(["North"], columns=["customer"])
    with fails("INVALID_ARGS", "'customer' is not used"):
        box.invoke("run_flow", {"flow": "flow.yaml", "data": "rows.csv"})


def test_the_model_that_the_flags_name_is_asked_for_a_repair(cli, form, workspace, serve):
    app = form("--rename", "customer=Client", fields="product,customer")
    (workspace / "flow.yaml").write_text(FLOW.replace("TITLE", app.title))
    server = serve('{"label": "Client"}')
    words = ("flow", "run", "flow.yaml", "--set", "customer=Acme", "--set", "product_name=Lamp", "--json")
    repair = cli(*words, *server.flags()).error["details"]["repair"]
    assert repair["changes"] == [{"window": app.title, "old": "textbox:Customer", "new": "textbox:Client"}]


@FULL
def test_a_real_models_repair_is_offered_as_a_diff_and_never_acted_on(cli, form, workspace):
    app = form("--rename", "customer=Client", fields="product,customer")
    (workspace / "flow.yaml").write_text(FLOW.replace("TITLE", app.title))
    words = ("flow", "run", "flow.yaml", "--set", "customer=Acme", "--set", "product_name=Lamp", "--json")
    repair = cli(*words, "--model", f"embedded:{SMALL}").error["details"]["repair"]
    assert repair["changes"] == [{"window": app.title, "old": "textbox:Customer", "new": "textbox:Client"}]
    assert app.rows == []

    subprocess.run(["patch", "flow.yaml"], input=repair["diff"] + "\n", text=True, cwd=workspace, check=True)
    assert "repair" not in cli(*words).data
    assert app.rows == ROWS[:1]


@FULL
def test_buttons_with_no_name_are_known_by_their_pictures_in_another_order(
    box, desktop, launch, person, workspace
):
    first = launch(str(ICONS), "go-up", "go-down", "list-add", title="^Icons$")
    desktop.run("xdotool", "mousemove", 0, 500)
    with recording(workspace, "Icons"):
        person.clicks("Icons", "button", nth=1)
        eventually(lambda: first.output)
    first.end()
    eventually(lambda: not desktop.shows("^Icons$"))
    desktop.run("xdotool", "mousemove", 0, 500)
    second = launch(str(ICONS), "go-up", "list-add", "go-down", title="^Icons$")
    box.invoke("run_flow", {"flow": "flow.yaml"})
    assert second.output == "go-down\n"
