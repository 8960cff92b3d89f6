"""A row counts as saved only when the program shows that it is."""

import pytest

from deskhand.automation import save_detector
from fixtures.errors import fails

NAMES = ["Acme", "Error & Sons", "Acme", "北京"]
slow = pytest.mark.full


def on_each_toolkit(*cases):
    """Every case on GTK 3, and in the full suite on GTK 4 and Qt too."""
    runs = [
        pytest.param(
            toolkit, options.split(), args, id=f"{toolkit} {options}", marks=[] if toolkit == "gtk3" else slow
        )
        for toolkit in ("gtk3", "gtk4", "qt")
        for options, args in cases
    ]
    return pytest.mark.parametrize(("toolkit", "options", "args"), runs)


@on_each_toolkit(
    ("--evidence clear,saved", {}),
    ("--evidence list", {}),
    ("--evidence busy,saved --delay 200", {}),
    ("--evidence clear --delay 200 --clock", {}),
    ("--evidence dialog", {}),
    ("--evidence dialog,clear --new --confirm", {"before": ["New"], "after": ["Yes", "OK"]}),
    ("--evidence none --reopen itself", {}),
    ("--evidence dialog --reopen new", {"before": ["New"], "after": ["OK"]}),
)
def test_each_row_is_saved_once(box, form, table, monkeypatch, toolkit, options, args):
    monkeypatch.setattr(save_detector, "LATE_SECONDS", 0.3)  # none of these forms answers late
    app = form(*options, toolkit=toolkit)
    table(*NAMES)
    data = box.invoke("fill_form", app.args(**args))
    assert app.customers == NAMES
    # Without real input, GTK 4's fields cannot be left.
    is_proven = toolkit != "gtk4" or data["checked"] == "list"
    assert statuses(data) == ["saved" if is_proven else "unverified"] * 4


@on_each_toolkit(
    ("--refusal dialog --evidence clear,dialog", {"after": ["OK"]}),
    ("--refusal plain", {}),
    ("--refusal status --evidence count", {}),
    ("--refusal dialog --reopen new", {"before": ["New"]}),
)
def test_a_refusal_stops_it_and_the_mended_table_goes_on_from_there(
    box, form, table, brief, toolkit, options, args
):
    app = form("--refuse", "Nobody", *options, toolkit=toolkit)
    table("Acme", "Nobody", "North")
    with fails("FAILED", "row 2 (Nobody)") as caught:
        box.invoke("fill_form", app.args(**args))
    assert "Nobody" in caught.value.details["words"]
    assert (caught.value.details["saved"], app.customers) == (1, ["Acme"])

    table("Acme", "Somebody", "North")
    data = box.invoke("fill_form", app.args(**args))
    assert (data["saved"], data["skipped"], app.customers) == (2, 1, ["Acme", "Somebody", "North"])


@on_each_toolkit(("--refusal dialog", {}))
def test_refused_rows_can_be_skipped(box, form, table, toolkit, options, args):
    app = form("--refuse", "Nobody", *options, toolkit=toolkit)
    table("Nobody", "Acme", "Nobody", "North")
    data = box.invoke("fill_form", app.args(on_error="skip", foreground=toolkit == "gtk4"))
    assert statuses(data) == ["refused", "saved", "refused", "saved"]
    assert "Nobody is not a known customer" in data["rows"][0]["detail"]
    assert app.customers == ["Acme", "North"]


@on_each_toolkit(("--evidence none --clock", {}))
def test_no_evidence_is_not_verified_unless_accepted(box, form, table, toolkit, options, args):
    app = form(*options, toolkit=toolkit)
    table("Acme", "North")
    with fails("NOT_VERIFIED", "no evidence"):
        box.invoke("fill_form", app.args(timeout_ms=1600))
    assert app.customers == ["Acme"]
    data = box.invoke("fill_form", app.args(accept_unverified=True, unknown="skip"))
    assert [row["status"] for row in data["rows"]] == ["skipped", "unverified"]
    assert app.customers == ["Acme", "North"]


def test_a_message_left_from_the_row_before_is_no_evidence(box, form, table):
    app = form("--evidence", "saved", "--refuse", "Nobody", "--refusal", "silent")
    table("Acme", "Nobody", "North")
    with fails("NOT_VERIFIED", "row 2"):
        box.invoke("fill_form", app.args(timeout_ms=1000))
    assert app.customers == ["Acme"]


def test_a_complaint_after_a_row_seemed_saved_makes_that_row_unknown(box, form, table):
    app = form("--refuse", "Nobody", "--refusal", "late")
    table("Acme", "Nobody", "North")
    with fails("NOT_VERIFIED", "row 2 (Nobody): it seemed saved") as caught:
        box.invoke("fill_form", app.args(before=["New"]))
    assert (caught.value.details["saved"], app.customers) == (1, ["Acme"])
    assert box.invoke("fill_form", app.args(dry_run=True))["unknown"] == 1


@pytest.mark.parametrize(
    ("evidence", "refusal", "args"),
    [
        ("count", "status", {}),
        pytest.param("count", "dialog", {"expect": "Saved record"}, marks=slow),
        pytest.param("saved", "vague", {"expect": "Saved"}, marks=slow),
        pytest.param("saved", "vague", {}, marks=slow),
        pytest.param("none", "dialog", {}, marks=slow),
        pytest.param("none", "status", {}, marks=slow),
    ],
)
def test_a_late_refusal_belongs_to_its_own_row_the_last_included(box, form, table, evidence, refusal, args):
    app = form("--server", 700, "--evidence", evidence, "--refuse", "Nobody", "--refusal", refusal)
    table("Acme", "East", "Nobody", "North", "Nobody else")
    data = box.invoke("fill_form", app.args(on_error="skip", **args))
    assert [row["status"] for row in data["rows"]] == ["saved", "saved", "refused", "saved", "refused"]

    table("Acme", "East", "South", "North", "West")
    assert box.invoke("fill_form", app.args(**args))["saved"] == 2
    assert app.customers == ["Acme", "East", "North", "South", "West"]


@slow
@pytest.mark.parametrize("refusal", ["status", "vague"])
def test_a_refusal_that_is_still_showing_is_not_missed_on_the_next_run(box, form, table, refusal):
    app = form("--server", 700, "--evidence", "count", "--refuse", "Nobody", "--refusal", refusal)
    table("Nobody")
    with fails("FAILED", "row 1"):
        box.invoke("fill_form", app.args())
    with fails("NOT_VERIFIED", "row 1"):
        box.invoke("fill_form", app.args())


@slow
def test_a_refusal_that_comes_rows_later_goes_to_the_row_that_it_names(box, form, table, monkeypatch):
    monkeypatch.setattr(save_detector, "LATE_SECONDS", 0.5)
    app = form("--server", 1500, "--evidence", "none", "--refuse", "Nobody", "--refusal", "status")
    table("Nobody", *(f"Firm {letter}" for letter in "ABCDEFGH"))
    with fails("NOT_VERIFIED", "row 1 (Nobody): it seemed saved") as caught:
        box.invoke("fill_form", app.args())
    assert 1 not in [row["row"] for row in caught.value.details["rows"]]


@slow
def test_an_expected_text_may_be_the_same_for_every_row(box, form, table):
    app = form("--evidence", "clear,saved")
    table("Acme", "North")
    detail = box.invoke("fill_form", app.args(expect="Saved"))["rows"][1]["detail"]
    assert (detail, app.customers) == ('the fields were cleared, it said "Saved"', ["Acme", "North"])


@pytest.mark.parametrize("evidence", ["clear", pytest.param("clear,count", marks=slow)])
def test_with_expect_only_those_words_count(box, form, table, evidence, monkeypatch):
    monkeypatch.setattr(save_detector, "LATE_SECONDS", 0.1)
    app = form("--evidence", evidence)
    table("Acme")
    with fails("NOT_VERIFIED", "no evidence"):
        box.invoke("fill_form", app.args(expect="Booked", timeout_ms=300))


@pytest.fixture
def brief(monkeypatch):
    """For a form that answers at once, if at all."""
    monkeypatch.setattr(save_detector, "LATE_SECONDS", 0.1)


def statuses(data):
    return [row["status"] for row in data["rows"]]


def test_a_row_that_may_have_replaced_the_one_before_is_never_called_saved(box, form, table):
    app = form("--stays", "--evidence", "none", "--says", "Saved {}")
    table("Acme", "East", "North")
    data = box.invoke("fill_form", app.args(limit=2))
    assert (statuses(data), data["unverified"], app.customers) == (["saved", "unverified"], 1, ["East"])
    assert "`before`" in data["rows"][1]["detail"]

    data = box.invoke("fill_form", app.args())
    assert statuses(data) == ["skipped", "skipped", "unverified"]
    assert ["no proof" in row["detail"] for row in data["rows"][:2]] == [False, True]


@slow
@pytest.mark.parametrize("options", [("--says", "Added {}"), ("--evidence", "count")])
def test_words_about_a_new_record_show_that_none_was_replaced(box, form, table, options):
    app = form("--stays", "--evidence", "none", *options)
    table("Acme", "East")
    assert statuses(box.invoke("fill_form", app.args())) == ["saved", "saved"]


def test_a_refusal_in_another_language_is_no_evidence_of_a_save(box, form, table, brief):
    app = form("--evidence", "none", "--refuse", "Nobody", "--objects", "Virhe: {} on estetty")
    table("Nobody", "Nobody else")
    with fails("NOT_VERIFIED", "on estetty") as caught:
        box.invoke("fill_form", app.args(timeout_ms=300))
    assert (caught.value.details["saved"], app.customers) == (0, [])


@slow
def test_strange_words_in_place_of_the_usual_ones_stop_a_form_that_clears_anyway(box, form, table, brief):
    words = ("--says", "Tallennettu: {}", "--objects", "Virhe: asiakas on estetty")
    app = form("--evidence", "clear", "--forgets", "--refuse", "Nobody", *words)
    table("Acme", "East", "Nobody", "North")
    with fails("NOT_VERIFIED", "row 3 (Nobody)"):
        box.invoke("fill_form", app.args())
    assert app.customers == ["Acme", "East"]


@slow
def test_a_late_answer_that_is_not_understood_leaves_its_row_unverified(box, form, table):
    app = form(
        "--server", 700, "--evidence", "none", "--refuse", "Nobody", "--objects", "Virhe: {} on estetty"
    )
    table("Nobody")
    assert statuses(box.invoke("fill_form", app.args())) == ["unverified"]


@pytest.mark.parametrize(
    "words", ["Saved, but the mail was not sent", pytest.param("Please note that it was saved", marks=slow)]
)
def test_a_row_is_not_entered_again_after_a_complaint_that_admits_its_save(box, form, table, words):
    app = form("--evidence", "none", "--says", words)
    table("Acme")
    for _ in range(2):
        with fails("NOT_VERIFIED", "row 1"):
            box.invoke("fill_form", app.args())
    assert app.customers == ["Acme"]


@slow
@pytest.mark.parametrize("names", [("Nobody", "Acme", "East"), ("Acme", "Nobody")])
def test_a_refusal_after_the_wait_that_names_no_row_leaves_no_row_misjudged(box, form, table, names):
    app = form("--server", 3700, "--evidence", "none", "--refuse", "Nobody", "--refusal", "vague")
    table(*names)
    with fails("NOT_VERIFIED", "(Nobody)") as caught:
        box.invoke("fill_form", app.args())
    assert caught.value.details["rows"] == []
    assert box.invoke("fill_form", app.args(dry_run=True))["skipped"] == 0


@slow
def test_a_complaint_that_a_step_after_the_last_row_brings_up_is_heard(box, form, table):
    app = form("--refuse", "Nobody", "--refusal", "late")
    table("Acme", "Nobody")
    with fails("NOT_VERIFIED", "row 2 (Nobody): it seemed saved"):
        box.invoke("fill_form", app.args(after=["New"]))


def test_a_question_is_left_for_the_user(box, form, table):
    app = form("--confirm")
    table("Acme")
    with fails("NOT_VERIFIED", "Save this record?"):
        box.invoke("fill_form", app.args())
    with fails("CONFLICT", "in the way"):
        box.invoke("fill_form", app.args(unknown="retry"))
    assert app.rows == []


@pytest.mark.parametrize("toolkit", ["gtk3", pytest.param("qt", marks=slow)])
def test_submits_by_menu_or_by_key(box, form, table, toolkit):
    app = form(toolkit=toolkit)
    table("Acme", "North")
    with fails("NEEDS_FOREGROUND"):
        box.invoke("fill_form", app.args(submit="ctrl+s"))
    box.invoke("fill_form", app.args(submit="File > Store record", limit=1))
    box.invoke("fill_form", app.args(submit="ctrl+s", foreground=True))
    assert app.customers == ["Acme", "North"]
