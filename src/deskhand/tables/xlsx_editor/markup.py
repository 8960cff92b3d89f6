"""Finds and changes single elements in XML text, and leaves every other character as it was."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from deskhand.i18n import msg

DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'

_IN_TAG = r"""(?:"[^"]*+"|'[^']*+'|[^>"'/])*+"""
_START_TAG = re.compile(rf"<([\w.:-]++)({_IN_TAG})(/?)>")
_ATTRIBUTE = re.compile(r"""([\w.:-]++)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ENTITY = re.compile(r"&(?:#x([0-9a-fA-F]+)|#(\d+)|(\w+));")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
# A workbook spells the characters that XML cannot hold as _x0007_, so text of that form is escaped too.
_UNSPELLABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4})")
_SPELLED = re.compile(r"_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")


@cache
def element(name: str) -> re.Pattern[str]:
    """Return a pattern for whole elements of this name, with any prefix. They must not nest."""
    return re.compile(
        rf"<(?P<tag>(?:\w+:)?(?:{name}))(?=[\s/>]){_IN_TAG}(?:/>|>(?P<content>.*?)</(?P=tag)\s*>)", re.S
    )


def find_all(xml: str, name: str) -> Iterator[dict[str, str]]:
    """Yield the attributes of each element of this name."""
    return (attributes(found[0]) for found in element(name).finditer(xml))


def find(xml: str, name: str) -> dict[str, str]:
    """Return the attributes of the first element of this name, or none if it is missing."""
    return next(find_all(xml, name), {})


def content(xml: str, name: str) -> str:
    """Return the XML inside the first element of this name."""
    found = element(name).search(xml)
    return (found and found["content"]) or ""


def attributes(xml: str) -> dict[str, str]:
    """Return the attributes of the first element."""
    return parse_attributes(_start_tag(xml)[2])


def parse_attributes(text: str) -> dict[str, str]:
    """Read the attributes in the text of a start tag."""
    return {name: unescape(double or single) for name, double, single in _ATTRIBUTE.findall(text)}


def attribute_text(values: Mapping[str, object]) -> str:
    """Write attributes for a start tag, each after a space. One whose value is None is left out."""
    spelled = ((name, escape(str(value))) for name, value in values.items() if value is not None)
    return "".join(
        ' {}="{}"'.format(name, text.replace('"', "&quot;").replace("\n", "&#10;")) for name, text in spelled
    )


def with_attributes(xml: str, **values: object) -> str:
    """Set attributes of the first element. None removes one."""
    tag = _start_tag(xml)
    text = attribute_text(parse_attributes(tag[2]) | values)
    return f"{xml[: tag.start()]}<{tag[1]}{text}{tag[3]}>{xml[tag.end() :]}"


def with_child(xml: str, child: str) -> str:
    """Add a child at the end of the outermost element, in that element's namespace."""
    tag = _start_tag(xml)
    child = prefixed(child, prefix_of(xml))
    if tag[3]:
        return f"{xml[: tag.start()]}<{tag[1]}{tag[2]}>{child}</{tag[1]}>{xml[tag.end() :]}"
    end = xml.rindex("</")
    return xml[:end] + child + xml[end:]


def change_each(xml: str, name: str, change: Callable[[str], str], count: int = 0) -> str:
    """Replace the elements of this name, or the first `count`, with what `change` makes of them."""
    return element(name).sub(lambda found: change(found[0]), xml, count)


def change_texts(xml: str, name: str, change: Callable[[str], str]) -> str:
    """Replace the text in each element of this name with what `change` makes of it."""

    def replace(found: re.Match[str]) -> str:
        old = unescape(found[2])
        return found[0] if (new := change(old)) == old else found[1] + escape(new)

    return re.sub(rf"(<(?:\w+:)?(?:{name})(?=[\s>]){_IN_TAG}>)([^<]+)(?=</)", replace, xml)


def prefix_of(xml: str) -> str:
    """Return the first element's prefix with its colon, such as `x:`. It is usually empty."""
    return "".join(_start_tag(xml)[1].rpartition(":")[:2])


def prefixed(xml: str, prefix: str) -> str:
    """Give a prefix to the elements that have none."""
    return re.sub(r"(</?)(?=\w+[\s/>])", rf"\1{prefix}", xml) if prefix else xml


def is_true(value: str | None) -> bool:
    """Tell whether an attribute is set to true, in either of XML's spellings."""
    return value in ("1", "true")


def escape(text: str) -> str:
    """Write text as XML."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")


def unescape(xml: str) -> str:
    """Read XML text, in which a line ends with one character however it is stored."""
    xml = xml.replace("\r\n", "\n")
    return _ENTITY.sub(_entity, xml) if "&" in xml else xml


def escape_string(text: str) -> str:
    """Write a cell's text as XML, whatever characters it has."""
    return escape(_UNSPELLABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))


def unescape_string(xml: str) -> str:
    """Read a cell's text."""
    return _SPELLED.sub(lambda found: chr(int(found[1], 16)), unescape(xml))


def rich_text(xml: str) -> str:
    """Read a string that may be split into runs, without the guide to its pronunciation."""
    xml = element("rPh").sub("", xml) if "rPh" in xml else xml
    return unescape_string("".join(run["content"] or "" for run in element("t").finditer(xml)))


def _start_tag(xml: str) -> re.Match[str]:
    if not (tag := _START_TAG.search(xml)):
        raise ValueError(msg("a part is not XML"))
    return tag


def _entity(found: re.Match[str]) -> str:
    if found[3]:
        return _ENTITIES.get(found[3], found[0])
    return chr(int(found[1], 16) if found[1] else int(found[2]))
