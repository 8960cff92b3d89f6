"""A message is English for programs and Chinese for a person, and every message has its translation."""

import copy
import json
from string import Formatter

import pytest

from deskhand import events
from deskhand.audit import AuditLog
from deskhand.cli.click_language import CLICK_WORDS
from deskhand.database import Database
from deskhand.errors import Code, DeskhandError, explain
from deskhand.event_log import EventLog
from deskhand.i18n import edited, joined, msg, outline, restore, translate
from deskhand.redaction.keys import Masker
from deskhand.redaction.passwords import Passwords
from deskhand.text import name_some
from scripts import translations

UPDATE = "run scripts/translations.py, and fill in what it names"


@pytest.fixture(scope="module")
def catalogs():
    return translations.stored_catalogs()


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")


def placeholders(template):
    return {field[1:] for field in Formatter().parse(template) if field[1] is not None}


def missing(name):
    return explain(FileNotFoundError(2, "No such file or directory", name))


def test_each_marked_message_has_its_translation_and_none_is_stale(catalogs):
    marked = {(area, it) for area, messages in translations.marked_messages().items() for it in messages}
    stored = {(area, it.msgid) for area, catalog in catalogs.items() for it in catalog.translated_entries()}
    assert ("core", "hint: {hint}") in marked
    assert marked == stored, UPDATE


def test_a_translation_has_the_placeholders_of_its_message(catalogs):
    for entry in (entry for catalog in catalogs.values() for entry in catalog):
        if not entry.occurrences and entry.msgid not in CLICK_WORDS:  # Help is never filled in.
            continue
        fields = placeholders(entry.msgid)
        assert placeholders(entry.msgstr) == fields, entry.msgid
        assert len({name for name, _, _ in fields if name.isidentifier()}) == len(fields), entry.msgid


def test_a_message_has_one_translation_in_all_catalogues(catalogs):
    first = {}
    for entry in (entry for catalog in catalogs.values() for entry in catalog):
        assert first.setdefault(entry.msgid, entry.msgstr) == entry.msgstr, entry.msgid


def test_the_compiled_catalogues_are_up_to_date(catalogs):
    compiled = {path.stem: path.read_bytes() for path in translations.CATALOGS.glob("*.mo")}
    assert compiled.keys() == catalogs.keys(), UPDATE
    assert [area for area, catalog in catalogs.items() if catalog.to_binary() != compiled[area]] == [], UPDATE


def test_a_message_is_the_english_that_format_gives(chinese):
    values = {"name": "a{b}'c", "size": 1234.5}
    template = "{{{name!r}}} has {size:,.1f} of {{"
    assert json.dumps(msg(template, **values)) == json.dumps(template.format(**values))
    assert translate(msg(template, **values)) == template.format(**values)


def test_nested_messages_are_translated_and_values_are_not(chinese):
    error = missing("choose another name {hint}")
    assert translate(str(error)) == (
        "NOT_FOUND: choose another name {hint}：没有这个文件或文件夹\n"
        "提示：请检查名称；list_directory 可以列出现有的内容"
    )
    assert translate(name_some(list("abcd"), 2)) == "a、b，另有 2 个"


def test_a_message_stays_marked_when_it_is_added_to_joined_or_copied(chinese):
    text = "> " + joined("; ", [msg("interrupted"), "x"])
    for _ in range(1100):
        text += "."
    assert text == "> interrupted; x" + "." * 1100
    assert translate(copy.deepcopy(text)) == "> 已中断；x" + "." * 1100


def test_what_is_masked_in_english_is_masked_in_chinese(chinese):
    message = missing("hunter2-and-more").message
    assert translate(Passwords(["hunter2-and-more"]).text(message)) == "[masked-key]：没有这个文件或文件夹"
    across_parts = edited(message, lambda it: it.replace("more: No", "*"))
    assert translate(across_parts) == "hunter2-and-* such file or directory"


def test_stored_data_is_translated_by_an_outline_that_holds_no_value(chinese):
    data = {"rows": [{"row": 1}, {"detail": str(missing("秘密.txt"))}]}
    stored, marks = json.loads(json.dumps([data, outline(data)]))
    assert "txt" not in json.dumps(marks)
    assert restore(stored, marks) == data
    assert translate(restore(stored, marks)["rows"][1]["detail"]).startswith("NOT_FOUND: 秘密.txt：没有")
    changed = stored["rows"][1]["detail"] = "NOT_FOUND: [masked-key]: No such file or directory"
    assert translate(restore(stored, marks)["rows"][1]["detail"]) == changed
    assert restore(stored, None) == stored


def test_the_record_is_english_and_is_shown_later_in_the_language_of_that_time(home, monkeypatch):
    database, error = Database(home), missing("a.txt")
    audit, log = AuditLog(database, Masker()), EventLog(database)
    audit.start_run("r", "cli", home, "auto", "")
    audit.end_call(audit.start_call("r", 1, None, "read_file", {}), "read", "", error)
    log.add(events.Finished("r", Code.NOT_FOUND, error.message))
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    for text in (audit.calls("r")[0].message, log.read("r")[0].text):
        assert text == "a.txt: No such file or directory"
        assert translate(text) == "a.txt：没有这个文件或文件夹"


def test_an_error_with_plain_words_is_shown_as_it_is(chinese):
    assert translate(str(DeskhandError(Code.FAILED, "interrupted"))) == "FAILED: interrupted"
