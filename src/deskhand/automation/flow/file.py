"""Reads and writes flow files. Every mistake in one is found here, with its line, before any step runs."""

import json
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import jsonschema
import yaml

from deskhand.automation.flow import placeholders
from deskhand.automation.input_table import name_key
from deskhand.desktop.selectors import Selector
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.tool import Data, Refers, Tool

VERSION = 1
MAX_BYTES = 2**20
MAX_VALUES = 200_000  # YAML's aliases can make a small file stand for a huge one

COMMAND_ARGUMENTS = {"execute_command": "command", "start_job": "command"}

_ANCHOR_PARTS = ("label", "after", "before", "text", "image")
_BESIDE = ("fallbacks", "expect")  # What a step has beside its tool.
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9]\d{0,17})(\.\d+)?")

_QUOTE_IT = 'put quotes around a value that holds {{, a colon or a #, as in value: "{{ customer }}"'
_ODD_SPACE = re.compile("[\u00a0\u202f\u3000]")
_YAML_HINTS = {
    "not a plain one": "type its spaces again",
    "'`'": "take out the ``` lines around it",
    "escape": r"put single quotes around a value that holds a backslash, as in 'C:\Users'",
    r"'\t'": "indent with spaces, not tabs",
    "block": "indent the line as its neighbours are; or " + _QUOTE_IT,
}

Anchor = Mapping[str, str]  # What a target had when it was recorded. All of its parts must hold.
ToolLookup = Callable[[str], tuple[Tool, Data]]


@dataclass(frozen=True, eq=False)  # An alias repeats a step, line and all.
class FlowStep:
    """Holds one step of a flow: a tool's call, with its fallbacks and what it expects."""

    line: int
    name: str  # As written, which may be an alias.
    tool: Tool
    args: Data
    fallbacks: list[str | Anchor] = field(default_factory=list)  # Other ways to its target.
    expect: Data = field(default_factory=dict)  # The arguments of ui_wait.
    exit_code: int = 0
    changes: bool = False  # Its window is expected to change.

    @property
    def names(self) -> list[str]:
        """List the parameters that its placeholders name."""
        return list(placeholders.names_in([self.args, self.fallbacks, self.expect]))


class SelectorSpan(NamedTuple):
    """Holds a selector, and the characters of the file that it takes up."""

    window: str
    selector: str
    start: int
    end: int


@dataclass(frozen=True)
class Flow:
    """Holds a flow file that has been parsed and checked."""

    name: str
    description: str
    steps: list[FlowStep]
    defaults: dict[str, str]  # By `name_key`.
    secrets: set[str]
    windows: dict[str, list[str]]  # The controls that each had when it was recorded.
    text: str
    mentions: list[SelectorSpan]

    @cached_property
    def parameters(self) -> list[str]:
        """List the parameters of all steps, each once."""
        return list({name_key(name): name for step in self.steps for name in step.names}.values())

    @property
    def desktop_steps(self) -> list[FlowStep]:
        """List the steps that work in a window."""
        return [step for step in self.steps if step.tool.effect == Effect.DESKTOP]


def parse_flow(text: str, name: str, find: ToolLookup) -> Flow:
    """Parse and check a flow file's text. `find` looks up the tool that a step names."""
    try:
        return _FlowParser(name, find).flow(_compose(text, name), text)
    except RecursionError:
        raise flow_error(name, 1, "it is nested too deeply, or refers to itself") from None


def _compose(text: str, name: str) -> yaml.Node | None:
    try:
        loader = yaml.SafeLoader(text)
        return loader.get_single_node()
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise flow_error(name, line, "it holds a control character", "type that line again") from None
    except yaml.MarkedYAMLError as error:
        line, problem = error.problem_mark.line if error.problem_mark else 0, str(error.problem)
        if error.context_mark and error.context_mark.line < line and "flow" in str(error.context):
            line, problem = error.context_mark.line, f"a bracket or quote is not closed ({problem})"
    except (ValueError, OverflowError):  # PyYAML does not check the number after \U
        line, problem = loader.line, "an escape names no character"
    if odd := _ODD_SPACE.search("\n".join(text.split("\n")[max(line - 1, 0) : line + 1])):
        problem += f", near a space that is not a plain one ({odd[0]!r})"
    hint = next((hint for clue, hint in _YAML_HINTS.items() if clue in problem), _QUOTE_IT)
    raise flow_error(name, line + 1, problem, hint)


def flow_error(name: str, line: int, message: str, hint: str = "") -> DeskhandError:
    """Make the error for a mistake on one line of a flow file."""
    return DeskhandError(Code.INVALID_ARGS, f"{name}, line {line}: {message}", hint, {"line": line})


def coerce(value: Any, schema: Any) -> Any:
    """Turn text into a number or a boolean where the schema takes no text, so `007` and `no` can stay."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, dict):
        known, others = schema.get("properties", {}), schema.get("additionalProperties")
        return {key: coerce(item, known.get(key, others)) for key, item in value.items()}
    if isinstance(value, list):
        return [coerce(item, schema.get("items")) for item in value]
    stated = [option.get("type", []) for option in (schema, *schema.get("anyOf", ()))]
    kinds = {kind for each in stated for kind in ([each] if isinstance(each, str) else each)}
    if not isinstance(value, str) or not kinds or "string" in kinds:
        return value
    word = value.strip().lower()
    word = {"yes": "true", "no": "false"}.get(word, word)
    return json.loads(word) if _JSON_SCALAR.fullmatch(word) else value


class _FlowParser:
    """Builds a flow from YAML nodes, which know their lines and keep every scalar as text."""

    def __init__(self, name: str, find: ToolLookup) -> None:
        self._name = name
        self._find = find
        self._values = 0
        self._mentions: list[SelectorSpan] = []

    def flow(self, root: yaml.Node | None, text: str) -> Flow:
        """Build the flow from the file's root node."""
        if root is None:
            raise flow_error(self._name, 1, "it is empty", "a flow has `version: 1` and a list of `steps`")
        top = self._mapping(root)
        if "version" in top and (version := self._text(top["version"])) != str(VERSION):
            raise self._at(
                top["version"], f"this deskhand reads version {VERSION}, not {version}", "upgrade it"
            )
        self._only(root, ("version", "description", "defaults", "secrets", "steps", "windows"))
        steps = [self._step(node) for node in self._list(top.get("steps"))]
        if not steps:
            raise self._at(top.get("steps", root), "it has no steps", "list them under `steps:`")
        defaults = self._mapping(top["defaults"]) if "defaults" in top else {}
        windows = self._mapping(top["windows"]) if "windows" in top else {}
        return Flow(
            self._name,
            self._plain(top["description"]) if "description" in top else "",
            steps,
            {name_key(name): self._plain(node) for name, node in defaults.items()},
            {name_key(self._text(node)) for node in self._list(top.get("secrets"))},
            {
                name: [self._mention(each, name) for each in self._list(node)]
                for name, node in windows.items()
            },
            text,
            self._mentions,
        )

    def _step(self, node: yaml.Node) -> FlowStep:
        entries = self._mapping(node)
        names = [name for name in entries if name not in _BESIDE]
        if len(names) != 1:
            raise self._at(
                node,
                f"a step names one tool, and this has {', '.join(names) or 'none'}",
                "indent a tool's arguments; beside it go only `fallbacks` and `expect`",
            )
        name = names[0]
        with self._placed(node):
            tool, preset = self._find(name)
        args = self._arguments(entries[name], tool, preset)
        window = str(args.get("window", ""))
        if tool.marked(Refers).get("target") and "target" in args:
            self._mention(self._mapping(entries[name])["target"], window)
        fallbacks = [self._fallback(each, window) for each in self._list(entries.get("fallbacks"))]
        if fallbacks and "target" not in args:
            raise self._at(entries["fallbacks"], "fallbacks stand in for a `target`, and this step has none")
        line = node.start_mark.line + 1
        if "expect" not in entries:
            return FlowStep(line, name, tool, args, fallbacks)
        if name != "execute_command" or "exit_code" not in self._mapping(entries["expect"]):
            expect, changes = self._expectation(entries["expect"], tool)
            return FlowStep(line, name, tool, args, fallbacks, expect, changes=changes)
        self._only(entries["expect"], ("exit_code",))
        status = self._mapping(entries["expect"])["exit_code"]
        if not re.fullmatch("[0-9]{1,3}", self._text(status)):
            raise self._at(status, "exit_code is not a number")
        return FlowStep(line, name, tool, args, exit_code=int(self._text(status)))

    def _expectation(self, node: yaml.Node, tool: Tool) -> tuple[Data, bool]:
        if (changed := self._mapping(node).get("changed")) is None:
            return self._arguments(node, self._find("ui_wait")[0], {}), False
        self._only(node, ("changed", "timeout_ms"))
        if coerce(self._text(changed), {"type": "boolean"}) is not True or tool.effect != Effect.DESKTOP:
            raise self._at(changed, "only a step in a window can expect a change, as `changed: true`")
        rest = yaml.MappingNode(node.tag, [pair for pair in node.value if pair[1] is not changed])
        return self._arguments(rest, self._find("ui_wait")[0], {}), True

    def _fallback(self, node: yaml.Node, window: str) -> str | Anchor:
        if not isinstance(node, yaml.MappingNode):
            return self._selector(node)
        self._only(node, _ANCHOR_PARTS)
        parts = self._mapping(node)
        if not any(map(self._text, parts.values())):
            raise self._at(node, "this fallback says nothing", f"give it one of: {', '.join(_ANCHOR_PARTS)}")
        for part, each in parts.items():
            if part in ("after", "before") and self._text(each):
                self._mention(each, window)
            if part == "image":
                from deskhand.desktop.vision.patches import Patch

                with self._placed(each):
                    Patch.parse(each.value)
        return {part: self._text(each) for part, each in parts.items()}

    def _mention(self, node: yaml.Node, window: str) -> str:
        selector = self._selector(node)
        self._mentions.append(SelectorSpan(window, selector, node.start_mark.index, node.end_mark.index))
        return selector

    def _arguments(self, node: yaml.Node, tool: Tool, preset: Data) -> Data:
        nodes = {} if node.tag.endswith(":null") else self._mapping(node)
        schema = tool.input_schema
        if nodes and schema.get("additionalProperties") is False:
            self._only(node, schema.get("properties", {}))
        args: Data = coerce({name: self._value(each) for name, each in nodes.items()}, schema)
        for fault in jsonschema.validators.validator_for(schema)(schema).iter_errors(args | preset):
            name = str(fault.path[0]) if fault.path else ""
            if not (name and isinstance(fault.instance, str) and any(placeholders.names_in(fault.instance))):
                raise self._at(nodes.get(name, node), f"{name or tool.name}: {fault.message}")
        for name, mark in tool.marked(Refers).items():
            if mark == Refers.TARGET and name in nodes:
                self._selector(nodes[name])
        if (name := COMMAND_ARGUMENTS.get(tool.name, "")) and any(placeholders.names_in(args[name])):
            if sys.platform == "win32":
                raise self._at(nodes[name], "a value can be put into a bash command only")
            with self._placed(nodes[name]):
                placeholders.command_quotings(args[name])
        return args

    def _selector(self, node: yaml.Node) -> str:
        text = self._text(node)
        if text.startswith("@"):
            raise self._at(node, "a ref does not outlast its window", 'use a selector, such as "button:Save"')
        if "{{" not in text.partition(":")[0]:
            with self._placed(node):
                Selector.parse(text)
        return text

    def _value(self, node: yaml.Node) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._at(node, f"it holds more than {MAX_VALUES:,} values")
        if isinstance(node, yaml.MappingNode):
            return {name: self._value(each) for name, each in self._mapping(node).items()}
        if isinstance(node, yaml.SequenceNode):
            return [self._value(each) for each in node.value]
        if "{{" in placeholders.literal_parts(node.value):
            raise self._at(
                node, "a {{ is not closed", 'write {{ name }}, or {{ "{{" }} for the braces themselves'
            )
        return node.value

    def _mapping(self, node: yaml.Node) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self._at(node, "expected `name: value` pairs here")
        entries: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._at(key, "a value that starts with {{ needs quotes", 'write "{{ name }}"')
            if key.value in entries:
                raise self._at(key, f"{key.value} is given twice")
            entries[key.value] = value
        return entries

    def _only(self, node: yaml.Node, known: Collection[str]) -> None:
        for key, _ in node.value:
            if key.value not in known:
                raise self._at(key, f"{key.value!r} is not known here", f"use: {', '.join(known)}")

    def _list(self, node: yaml.Node | None) -> list[yaml.Node]:
        if node is not None and not isinstance(node, yaml.SequenceNode):
            raise self._at(node, "expected a list here", "start each item with a dash")
        return list(node.value) if node else []

    def _text(self, node: yaml.Node) -> str:
        self._value(node)
        return self._plain(node)

    def _plain(self, node: yaml.Node) -> str:
        """Return a scalar's text, in which braces are no placeholders."""
        if not isinstance(node, yaml.ScalarNode):
            raise self._at(node, "expected text here")
        return str(node.value)

    def _at(self, node: yaml.Node, message: str, hint: str = "") -> DeskhandError:
        return flow_error(self._name, node.start_mark.line + 1, message, hint)

    @contextmanager
    def _placed(self, node: yaml.Node) -> Iterator[None]:
        try:
            yield
        except DeskhandError as error:
            raise self._at(node, error.message, error.hint) from None


class _Dumper(yaml.SafeDumper):
    """Writes YAML that quotes a string only where a reader could mistake it."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Represent a string as plain text if that is safe, and otherwise in double quotes."""
        plain = data.isprintable() and not set(data) & set(":{}[],#'\"?") and data == data.strip()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if plain and data else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def flow_text(
    head: Mapping[str, Any], steps: Sequence[Mapping[str, Any] | str], windows: Mapping[str, Any]
) -> str:
    """Return the text of a flow file. A step that is a plain string becomes a comment."""
    lines = [f"version: {VERSION}"]
    for key, value in head.items():
        if isinstance(value, dict):
            lines += _block(key, value)
        elif value:
            lines.append(f"{key}: {inline(value)}")
    lines.append("steps:")
    for step in steps:
        if isinstance(step, str):
            lines.append(f"  # {''.join(filter(str.isprintable, step))}")
        else:
            parts = [f"{key}: {inline(value)}" for key, value in step.items() if value or key not in _BESIDE]
            lines += [f"  - {parts[0]}", *(f"    {part}" for part in parts[1:])]
    return "\n".join([*lines, *_block("windows", windows), ""])


def inline(value: Any) -> str:
    """Return a value as YAML on one line."""
    listed = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30
    )
    return listed.strip()[1:-1]


def _block(key: str, entries: Mapping[str, Any]) -> list[str]:
    lines = [f"  {inline(name)}: {inline(value)}" for name, value in entries.items()]
    return [f"{key}:", *lines] if lines else []
