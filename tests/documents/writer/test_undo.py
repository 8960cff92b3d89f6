import json
import os

from tests.documents.writer.word_files import word_file


def call(command, tool, **args):
    return command("call", tool, json.dumps(args)).data


def test_diff_shows_the_changed_paragraph_and_undo_restores_the_bytes(command, workspace):
    word_file(workspace / "a.docx", "Terms", ["Pay in ", "30", " days"])
    before = (workspace / "a.docx").read_bytes()
    call(command, "edit_file", path="a.docx", old="30", new="60")
    assert "-Pay in 30 days\n+Pay in 60 days" in command("diff").stdout
    assert command("undo").status == 0
    assert (workspace / "a.docx").read_bytes() == before


def test_undo_removes_new_documents_and_their_folders(command, workspace):
    (workspace / "d.csv").write_text("Name,Town\nAnn,York\nBo,Leeds\n")
    call(command, "write_document", path="t.docx", content="Dear {{ Name }}")
    call(command, "fill_template", template="t.docx", data="d.csv", output="out/{{ Town }}/{{ Name }}.docx")
    assert "+Dear Bo" in command("diff").stdout
    assert command("undo").status == 0
    assert sorted(os.listdir(workspace)) == ["d.csv", "t.docx"]
    call(command, "write_document", path="new/a.pdf", content="text")
    assert command("undo").status == 0
    assert not (workspace / "new").exists()
