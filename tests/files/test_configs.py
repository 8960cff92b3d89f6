import pytest

from fixtures.errors import fails
from tests.files.tree import make


def value(box, name, **args):
    return box.invoke("read_config", {"path": name, **args})["value"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.JSON", '{"db": {"Host": "Zürich 100%"}}'),
        ("tsconfig.json", '// why\n{"db": {"Host": "Zürich 100%", /* so */},}'),
        ("a.toml", '[db]\nHost = "Zürich 100%"'),
        ("a.yml", "db:\n  Host: Zürich 100%"),
        ("a.ini", "; why\n[db]\nHost = Zürich 100%"),
    ],
)
def test_each_format_gives_the_same_values(box, workspace, name, content, encoding):
    make(workspace, {name: content.replace("\n", "\r\n").encode(encoding)})
    assert value(box, name) == {"db": {"Host": "Zürich 100%"}}


def test_values_stay_as_their_authors_meant_them(box, workspace):
    yaml = """
        on: [NO, 22:22, 3.10, 007, 2024-01-31, "1", !!str 2, 3, -1.5, true, ~]
        base: &base {a: 1, b: 2}
        other: {<<: *base, b: !Ref name}
    """
    make(workspace, {"a.yaml": yaml, "b.yaml": "1\n---\n2", "c.toml": "a = 2024-01-31\nb = inf"})
    make(workspace, {"d.cfg": "top = 1\n[DEFAULT]\na = 2\n[s]\nflag"})
    assert value(box, "a.yaml", key="on") == [
        "NO",
        "22:22",
        "3.10",
        "007",
        "2024-01-31",
        "1",
        "2",
        3,
        -1.5,
        True,
        None,
    ]
    assert value(box, "a.yaml", key="other") == {"a": 1, "b": {"!Ref": "name"}}
    assert value(box, "b.yaml") == [1, 2]
    assert value(box, "c.toml") == {"a": "2024-01-31", "b": "inf"}
    assert value(box, "d.cfg") == {"top": "1", "DEFAULT": {"a": "2"}, "s": {"flag": None}}


def test_a_key_picks_a_part(box, workspace):
    make(workspace, {"settings": '{"editor.font": {"sizes": [9, 12]}}'})
    assert value(box, "settings", format="json", key="editor.font.sizes.1") == 12
    with fails("NOT_FOUND", "sizes"):
        value(box, "settings", format="json", key="editor.font.size")
    with fails("INVALID_ARGS", "format"):
        value(box, "settings")


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("a.json", '{\n"a" 1}', "line 2"),
        ("a.toml", "\na = b", "line 2"),
        ("a.yaml", "a: 1\nb: c: d", "line 2"),
        ("a.ini", "a = 1\n= 2", "line 2"),
        ("a.json", "[" * 5000, "nested"),
        ("a.yaml", "&a [*a]", "nested"),
    ],
    ids=lambda given: given[:8],
)
def test_a_broken_file_is_refused_with_the_place(box, workspace, name, content, saying):
    make(workspace, {name: content})
    with fails("UNREADABLE", saying):
        value(box, name)


def test_a_repeated_ini_key_gives_all_its_values(box, workspace):
    make(workspace, {"php.ini": '[PHP]\nextension=curl\nmemory_limit=1G\n[Date]\n[PHP]\nextension="gd"\n'})
    assert value(box, "php.ini", key="PHP") == {"extension": ["curl", '"gd"'], "memory_limit": "1G"}


def test_reads_toml_1_1(box, workspace):
    make(workspace, {"a.toml": 'a = {\n  b = "\\e\\x41",\n  at = 07:30,\n}\n'})
    assert value(box, "a.toml") == {"a": {"b": "\x1bA", "at": "07:30:00"}}


def test_aliases_cannot_blow_a_small_file_up(box, workspace):
    make(
        workspace,
        {"a.yaml": "k0: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60))},
    )
    with fails("LIMIT", "k0, k1"):
        value(box, "a.yaml")
    assert value(box, "a.yaml", key="k1") == ["x", "x"]


def test_what_ini_dialects_disagree_on_is_kept_and_pointed_out(box, workspace):
    make(workspace, {"a.ini": "[s]\na = 1 ; one", "b.ini": "[s]\ncolour = #fff"})
    data = box.invoke("read_config", {"path": "a.ini", "key": "s.a"})
    assert (data["value"], len(data["notes"])) == ("1 ; one", 1)
    assert "notes" not in box.invoke("read_config", {"path": "b.ini"})
