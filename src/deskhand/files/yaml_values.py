"""YAML as its authors mean it. PyYAML itself reads `on` as true, `22:22` as 1342 and `3.10` as 3.1."""

import re
from typing import Any

import yaml

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(\.(?:0|\d*[1-9]))?", re.A)


def load(content: str) -> Any:
    """A file of several documents gives a list."""
    try:
        built: dict[yaml.Node, Any] = {}
        documents = [_value(node, built) for node in yaml.compose_all(content, yaml.BaseLoader)]
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).replace('in "<unicode string>", ', "at ").split())) from None
    return documents[0] if len(documents) == 1 else documents or None


def _value(node: yaml.Node, built: dict[yaml.Node, Any]) -> Any:
    if node not in built:
        value: Any
        if isinstance(node, yaml.MappingNode):
            value = _mapping(node, built)
        elif isinstance(node, yaml.ScalarNode):
            tagged_text = node.tag.endswith(":str") and _source(node).startswith("!!")
            value = node.value if node.style or tagged_text else _scalar(node.value)
        else:
            value = [_value(item, built) for item in node.value]
        built[node] = {node.tag: value} if node.tag.startswith("!") else value
    return built[node]


def _mapping(node: yaml.MappingNode, built: dict[yaml.Node, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for name, item in node.value:
        value = _value(item, built)
        if name.value != "<<":
            own[name.value if isinstance(name, yaml.ScalarNode) else _source(name)] = value
            continue
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, dict):
                raise ValueError(f"<< needs a mapping, at line {name.start_mark.line + 1}")
            merged = other | merged
    return merged | own


def _scalar(word: str) -> Any:
    if number := _NUMBER.fullmatch(word):
        return float(word) if number[1] else int(word)
    return _WORDS.get(word.lower(), word)


def _source(node: yaml.Node) -> str:
    return str(node.start_mark.buffer)[node.start_mark.pointer : node.end_mark.pointer]
