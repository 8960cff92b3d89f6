import pytest


@pytest.fixture
def read(box, workspace):
    def read(data, name="download", **args):
        (workspace / name).write_bytes(data)
        return box.invoke("read_file", {"path": name, **args})

    return read


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setattr("deskhand.documents.ocr.has_ocr", lambda: False)
