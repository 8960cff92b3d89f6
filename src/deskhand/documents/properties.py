"""Reads the attributes of Office XML, whose namespaces differ between the format's two dialects."""

from xml.etree.ElementTree import Element


def value_of(element: Element | None, name: str = "val") -> str:
    """Return an attribute in any namespace, or "" if it or its element is not there."""
    items = element.attrib.items() if element is not None else ()
    return next((value for key, value in items if key.rpartition("}")[2] == name), "")


def is_on(switch: Element | None) -> bool:
    """Tell whether a property such as `<w:strike/>` is there and not turned off."""
    return switch is not None and value_of(switch) not in ("0", "false", "off")
