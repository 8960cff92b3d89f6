"""Path globs, as policy rules and checks write them. Searches have their own tests."""

import glob
import os
import sys

import pytest

from deskhand.errors import DeskhandError
from deskhand.files.globs import compile_path_glob, expand_braces, find_paths


@pytest.mark.parametrize(
    ("pattern", "fits", "misses"),
    [
        ("*.md", "a.md", "docs/a.md"),
        ("**/*.md", "docs/a.md", "docs/a.MD"),
        ("/srv/**", "/srv", "/srv2"),
        ("a/**/b", "a/b", "a/b/c"),
        ("[!a]?", "bc", "ac"),
        (r"a\b[", r"a\b[", "ab["),
        (glob.escape("scan [1]*{a,b}"), "scan [1]*{a,b}", "scan 1a"),
        ("caf\udce9", "caf\udce9", "caf?"),
        ("ä", "a\u0308", "a"),
    ],
)
def test_a_path_glob_fits_the_whole_path(pattern, fits, misses):
    matches = compile_path_glob(pattern)
    assert matches(fits)
    assert not matches(misses)


def test_a_folder_can_stand_for_its_contents_in_any_case():
    matches = compile_path_glob("/srv/keys", "**/*.pem", ignore_case=True, with_contents=True)
    assert matches("/srv/KEYS/a/b")
    assert matches("/home/a.PEM")
    assert not matches("/srv/keys2")


def test_no_path_glob_hangs():
    assert not compile_path_glob("**/*a*a*/" * 30 + "b")("aaaaaaaa/" * 200 + "c")
    with pytest.raises(DeskhandError, match="stand for over 256"):
        expand_braces("{a,b}" * 40)


def test_paths_are_found_by_each_choice_and_by_a_name_with_braces(tmp_path):
    for name in ("a.jpg", "b.png", "c.txt", "d.{jpg,png}", "in/e.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def found(pattern):
        return [path.relative_to(tmp_path).as_posix() for path in find_paths(tmp_path, pattern)]

    assert found("*.{jpg,png}") == ["a.jpg", "b.png", "d.{jpg,png}"]
    assert found("**/*.jpg") == ["a.jpg", "in/e.jpg"]
    assert found("./*/") == ["in"]
    assert found("missing/*") == []


@pytest.mark.skipif(sys.platform == "win32", reason="a link needs a privilege there")
def test_links_that_form_a_loop_do_not_hang_a_listing(tmp_path):
    for name in "ab":
        os.symlink(".", tmp_path / name)
    assert find_paths(tmp_path, "*/" * 35 + "missing") == []
