"""When a photo was taken, and sorting and renaming by that or by a pattern."""

import os

import pytest
from PIL import Image

from fixtures.errors import fails
from tests.files.tree import contents, make


def photo(path, taken=None, zone=None, edited="2030:01:01 00:00:00"):
    exif = Image.Exif()
    exif[0x0132] = edited
    exif.get_ifd(0x8769).update({tag: it for tag, it in ((0x9003, taken), (0x9011, zone)) if it})
    Image.new("RGB", (4, 4)).save(path, exif=exif.tobytes())


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def album(workspace):
    photo(workspace / "b.JPG", "2024:07:14 09:30:05")
    photo(workspace / "a.jpg", "2024:07:14 18:00:00", "+02:00")
    photo(workspace / "c.jpg", "2023:12:31 23:59:59")
    photo(workspace / "undated.jpg")
    return workspace


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff"])
def test_file_info_tells_when_a_photo_was_taken(box, workspace, suffix):
    photo(workspace / f"a.{suffix}", "2024:07:14 09:30:05")
    photo(workspace / f"b.{suffix}", "2024:07:14 09:30:05", "+02:00")
    assert box.invoke("file_info", {"path": f"a.{suffix}"})["taken"] == "2024-07-14T09:30:05"
    assert box.invoke("file_info", {"path": f"b.{suffix}"})["taken"] == "2024-07-14T09:30:05+02:00"


def test_a_file_that_does_not_say_when_it_was_taken_has_no_such_time(box, workspace):
    photo(workspace / "edited.jpg")
    photo(workspace / "unset.jpg", "0000:00:00 00:00:00")
    make(workspace, {"text.jpg": "no photo", "empty.jpg": "", "folder/a": ""})
    (workspace / "cut.jpg").write_bytes((workspace / "unset.jpg").read_bytes()[:40])
    for name in os.listdir(workspace):
        assert "taken" not in box.invoke("file_info", {"path": name})


def test_photos_are_sorted_by_the_month_in_which_they_were_taken(box, album):
    done = box.invoke("move_files", {"by": "taken"})
    assert names(album) == ["2023-12/c.jpg", "2024-07/a.jpg", "2024-07/b.JPG", "undated.jpg"]
    assert done["skipped"] == [{"path": "undated.jpg", "reason": "it does not say when it was taken"}]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"rename": "{taken} {n:02}"}, ["2023-12-31 01.jpg", "2024-07-14 02.JPG", "2024-07-14 03.jpg"]),
        ({"rename": "{taken:YYYY/MM}/"}, ["2023/12/c.jpg", "2024/07/a.jpg", "2024/07/b.JPG"]),
        ({"rename": "{taken:%Y}.jpeg"}, ["2023.jpeg", "2024 (2).jpeg", "2024.jpeg"]),
        (
            {"rename": "{taken:DD hhmmss}.{ext}", "by": "taken"},
            ["2023-12/31 235959.jpg", "2024-07/14 093005.JPG", "2024-07/14 180000.jpg"],
        ),
    ],
)
def test_photos_are_renamed_by_when_they_were_taken_in_one_step(box, album, args, expected):
    before = names(album)
    box.invoke("move_files", args)
    assert names(album) == [*expected, "undated.jpg"]
    box.invoke("undo", {})
    assert names(album) == before


@pytest.mark.parametrize(
    ("glob", "rename", "expected"),
    [
        ("img_*", "trip-{1}", ["trip-2_a_b.txt", "trip-10_c.txt"]),
        ("IMG_*_*.txt", "{2} {1}", ["a_b 2.txt", "c 10.txt"]),
        ("*.txt", "{n}", ["1.txt", "2.txt"]),
        ("*.txt", "{name}.md", ["IMG_2_a_b.md", "IMG_10_c.md"]),
        ("*.txt", "old/{name} v1.0", ["old/IMG_2_a_b v1.0.txt", "old/IMG_10_c v1.0.txt"]),
    ],
)
def test_the_files_that_fit_a_glob_are_renamed_by_a_pattern(box, workspace, glob, rename, expected):
    make(workspace, {"IMG_2_a_b.txt": "first", "IMG_10_c.txt": "second", "other.pdf": "stays"})
    box.invoke("move_files", {"glob": glob, "rename": rename})
    assert contents(workspace) == {expected[0]: "first", expected[1]: "second", "other.pdf": "stays"}


@pytest.mark.parametrize(
    ("rename", "saying"),
    [
        ("{date}", "{date}"),
        ("{2}", "{2}"),
        ("new_*", "stray *"),
        ("{modified:yyyy}", "YYYY"),
        ("../{name}", "inside the folder"),
        ("/tmp/{name}", "inside the folder"),
        ("{ext}", "no name"),
    ],
)
def test_a_wrong_pattern_moves_nothing(box, workspace, rename, saying):
    make(workspace, before := {"a.txt": "a"})
    with fails("INVALID_ARGS", saying):
        box.invoke("move_files", {"glob": "*.txt", "rename": rename})
    assert contents(workspace) == before
