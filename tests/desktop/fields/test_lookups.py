import re

import pytest

from deskhand.desktop.fields.values import same_value
from fixtures.desktop import ROOT


@pytest.mark.parametrize(
    ("typed", "shown", "is_same"),
    [
        ("Wid", "Widget", False),
        ("Widget", "Widget XL", False),
        ("Wid", "[W1] Widget", False),
        ("W", "[W1] Widget", False),
        ("Widget", "[W1] Widget", True),
        ("W1", "[W1] Widget", True),
    ],
)
def test_a_completed_name_is_another_value_but_a_code_beside_its_name_is_not(typed, shown, is_same):
    assert same_value(typed, shown) == is_same


@pytest.mark.full
@pytest.mark.parametrize("server", ["slow", "twice"])
def test_a_suggestion_is_chosen_though_the_server_answers_late(launch, box, server):
    program = launch(ROOT / "fixtures/apps/lookup_gtk.py", server, title="^Lookup$")
    field = {"window": "Lookup", "target": "textbox:Product"}
    box.invoke("ui_wait", field | {"timeout_ms": 60_000})
    box.invoke("ui_set_value", field | {"value": "Widget"})
    assert re.findall("chose (.*)", program.output) == ["Widget"]
