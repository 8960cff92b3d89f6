"""A flow's file is laid out so that a person can edit it."""

import yaml

from deskhand.automation.flow.writer import flow_text


def test_a_long_step_gets_a_line_for_each_argument_and_reads_back_the_same():
    fields = {f"Column {number}": f"Field {number}" for number in range(9)}
    long = {
        "fill_form": {"window": "Orders", "data": "July.xlsx", "fields": fields},
        "expect": {"changed": True},
    }
    steps = [long, {"for_each_line": [long]}, {"ui_click": {"target": "button:Save"}}]
    text = flow_text({}, steps, {})
    assert yaml.safe_load(text)["steps"] == steps
    assert "      data: July.xlsx" in text.splitlines()
    assert '  - ui_click: {target: "button:Save"}' in text.splitlines()
