"""Reads flow files. Every mistake in one is found here, with its line and its step, before any step runs."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import jsonschema
import yaml

from deskhand.automation.flow import placeholders
from deskhand.automation.flow.scope import ValueScope
from deskhand.automation.flow.steps import (
    Anchor,
    Branch,
    Flow,
    FlowEntry,
    FlowStep,
    LineLoop,
    SelectorSpan,
    SkipStep,
    flow_error,
)
from deskhand.automation.input_table import name_key
from deskhand.desktop.selectors import Selector
from deskhand.errors import DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.tool import Data, Refers, Tool
from deskhand.i18n import joined, msg

VERSION = 2  # It added `keep`, `if`, `skip`, `for_each_line`, `key` and selectors with several parts.
MAX_STEPS = 50_000
MAX_BYTES = 2**20
MAX_VALUES = 200_000  # YAML's aliases can make a small file stand for a huge one

COMMAND_ARGUMENTS = {"execute_command": "command", "start_job": "command"}
BESIDE = ("fallbacks", "expect", "keep")  # What a step has beside its tool.
LOOP = "for_each_line"

_ANCHOR_PARTS = ("label", "after", "before", "text", "image")
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9]\d{0,17})(\.\d+)?")

_QUOTE_IT = msg(
    'put quotes around a value that holds {{{{, a colon or a #, as in value: "{{{{ customer }}}}"'
)
_ODD_SPACE = re.compile("[\u00a0\u202f\u3000]")
_YAML_HINTS = {
    "not a plain one": msg("type its spaces again"),
    "'`'": msg("take out the ``` lines around it"),
    "escape": msg("put single quotes around a value that holds a backslash, as in 'C:\\Users'"),
    r"'\t'": msg("indent with spaces, not tabs"),
    "block": msg("indent the line as its neighbours are; or ") + _QUOTE_IT,
}

ToolLookup = Callable[[str], tuple[Tool, Data]]


def parse_flow(text: str, name: str, find: ToolLookup) -> Flow:
    """Parse and check a flow file's text. `find` looks up the tool that a step names."""
    try:
        return _FlowParser(name, find).flow(_compose(text, name), text)
    except RecursionError:
        raise flow_error(name, 1, msg("it is nested too deeply, or refers to itself")) from None


def _compose(text: str, name: str) -> yaml.Node | None:
    try:
        loader = yaml.SafeLoader(text)
        return loader.get_single_node()
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise flow_error(
            name, line, msg("it holds a control character"), msg("type that line again")
        ) from None
    except yaml.MarkedYAMLError as error:
        line, problem = error.problem_mark.line if error.problem_mark else 0, str(error.problem)
        if error.context_mark and error.context_mark.line < line and "flow" in str(error.context):
            line, problem = (
                error.context_mark.line,
                msg("a bracket or quote is not closed ({problem})", problem=problem),
            )
    except (ValueError, OverflowError):  # PyYAML does not check the number after \U
        line, problem = loader.line, msg("an escape names no character")
    if odd := _ODD_SPACE.search("\n".join(text.split("\n")[max(line - 1, 0) : line + 1])):
        problem += msg(", near a space that is not a plain one ({space!r})", space=odd[0])
    hint = next((hint for clue, hint in _YAML_HINTS.items() if clue in problem), _QUOTE_IT)
    raise flow_error(name, line + 1, problem, hint)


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
        self._values = self._count = 0
        self._step_name = ""  # Of the step that is being read.
        self._scope = ValueScope()
        self._mentions: list[SelectorSpan] = []

    def flow(self, root: yaml.Node | None, text: str) -> Flow:
        """Build the flow from the file's root node."""
        if root is None:
            raise flow_error(self._name, 1, msg("it is empty"), msg("a flow has a list of `steps`"))
        top = self._mapping(root)
        if "version" in top and (version := self._text(top["version"])) not in ("1", str(VERSION)):
            message = msg(
                "this deskhand reads versions 1 and {newest}, not {version}", newest=VERSION, version=version
            )
            raise self._at(top["version"], message, msg("upgrade it"))
        self._only(root, ("version", "description", "key", "defaults", "secrets", "steps", "windows"))
        defaults = self._mapping(top["defaults"]) if "defaults" in top else {}
        body = self._entries(top.get("steps"))
        if not body:
            raise self._at(top.get("steps", root), msg("it has no steps"), msg("list them under `steps:`"))
        windows = self._mapping(top["windows"]) if "windows" in top else {}
        key = [top["key"]] if isinstance(top.get("key"), yaml.ScalarNode) else self._list(top.get("key"))
        return Flow(
            self._name,
            self._plain(top["description"]) if "description" in top else "",
            body,
            list(filter(None, map(self._plain, key))),
            self._scope.parameter_uses(self._name, set(map(name_key, defaults))),
            {name_key(name): self._plain(node) for name, node in defaults.items()},
            {name_key(self._text(node)) for node in self._list(top.get("secrets"))},
            {
                name: [self._mention(each, name) for each in self._list(node)]
                for name, node in windows.items()
            },
            text,
            self._mentions,
        )

    def _entries(self, node: yaml.Node | None) -> list[FlowEntry]:
        around, entries = self._step_name, []
        for each in self._list(node):
            self._count += 1
            if self._count > MAX_STEPS:
                raise self._at(each, msg("it holds more than {limit:,} steps", limit=MAX_STEPS))
            self._step_name = msg("step {number}", number=self._count)
            entries.append(self._entry(each))
        self._step_name = around
        return entries

    def _entry(self, node: yaml.Node) -> FlowEntry:
        parts = self._mapping(node)
        names = [name for name in parts if name not in (*BESIDE, "if", "else")]
        if len(names) != 1:
            self._step_name += " (if)" if "if" in parts and not names else ""
            raise self._at(
                node,
                msg("a step names one tool, and this has {names}", names=joined(", ", names))
                if names
                else msg("a step names one tool, and this has none"),
                msg(
                    "indent a tool's arguments; beside it go only `if`, `keep`, `fallbacks` and `expect`. "
                    "An `if` with several steps lists them under `then`"
                ),
            )
        (name,) = names
        self._step_name += f" ({'if' if name == 'then' else name})"
        if "if" not in parts:
            if stray := next((word for word in ("then", "else") if word in parts), None):
                raise self._at(
                    node,
                    msg("`{word}` has no `if`", word=stray),
                    msg("put both in one step, equally far indented"),
                )
            return self._action(node, name)
        condition = self._condition(parts["if"])
        with self._scope.branch() as then_keeps:
            then = self._block(node, name) if name == "then" else [self._action(node, name)]
        with self._scope.branch() as else_keeps:
            otherwise = self._entries(parts.get("else"))
        self._scope.join(then_keeps, else_keeps)
        return Branch(condition, then, otherwise)

    def _block(self, node: yaml.Node, name: str) -> list[FlowEntry]:
        self._only(node, ("if", name, "else"))
        if not (entries := self._entries(self._mapping(node)[name])):
            raise self._at(
                node, msg("`{name}` has no steps", name=name), msg("list them below it, each with a dash")
            )
        return entries

    def _action(self, node: yaml.Node, name: str) -> FlowEntry:
        line = node.start_mark.line + 1
        if name == LOOP:
            if self._scope.is_in_loop:
                raise self._at(
                    node,
                    msg("`{loop}` cannot stand inside another", loop=LOOP),
                    msg("a line has no lines of its own"),
                )
            with self._scope.loop():
                return LineLoop(line, self._block(node, LOOP))
        if name == "skip":
            self._only(node, ("if", "skip", "else"))
            reason = self._text(self._mapping(node)["skip"]) or "the flow skips it"
            self._scope.use(placeholders.names_in(reason), line, self._step_name, "skip")
            self._scope.end()
            return SkipStep(line, reason)
        step = self._step(node, name)
        self._scope.use(step.names, line, self._step_name, step.args.get("target") or name)
        if (keep := self._mapping(node).get("keep")) is None:
            return step
        step = replace(step, keep=self._pattern(keep, step.tool))
        self._scope.keep(placeholders.names_in(step.keep))
        return step

    def _condition(self, node: yaml.Node) -> FlowStep:
        hint = msg('it says what a window shows, as in if: {{window: Orders, text: "already exists"}}')
        if not isinstance(node, yaml.MappingNode):
            raise self._at(node, msg("`if` takes no expression"), hint)
        tool = self._find("ui_wait")[0]
        args = self._arguments(node, tool, {})
        if not args.keys() & {"window", "target", "text"} or ("state" in args and "target" not in args):
            raise self._at(
                node, msg("`if` needs a `window`, a `text` or a `target`, and a `state` a `target`"), hint
            )
        condition = FlowStep(node.start_mark.line + 1, "if", tool, args)
        self._scope.use(condition.names, condition.line, self._step_name, "if")
        return condition

    def _pattern(self, node: yaml.Node, tool: Tool) -> str:
        """Return what a step keeps as a pattern. A bare name stands for the whole text."""
        if tool.effect == Effect.DESKTOP:
            raise self._at(
                node,
                msg("there is nothing to keep, as it reads nothing"),
                msg("add a ui_get step, and keep that"),
            )
        text = self._text(node)
        pattern = text if any(placeholders.names_in(text)) else f"{{{{ {text} }}}}"
        names = list(map(name_key, placeholders.names_in(pattern)))
        if not names or len(set(names)) < len(names) or not all(placeholders.between(pattern)[1:-1]):
            hint = msg('write keep: total, or keep: "Saved order {{{{ number }}}} for {{{{ customer }}}}"')
            raise self._at(
                node, msg("`keep` takes a name, or a text with different {{{{ names }}}} in it"), hint
            )
        return pattern

    def _step(self, node: yaml.Node, name: str) -> FlowStep:
        entries = self._mapping(node)
        with self._placed(node):
            tool, preset = self._find(name)
        args = self._arguments(entries[name], tool, preset)
        window = str(args.get("window", ""))
        if tool.marked(Refers).get("target") and "target" in args:
            self._mention(self._mapping(entries[name])["target"], window)
        fallbacks = [self._fallback(each, window) for each in self._list(entries.get("fallbacks"))]
        if fallbacks and "target" not in args:
            raise self._at(
                entries["fallbacks"], msg("fallbacks stand in for a `target`, and this step has none")
            )
        line = node.start_mark.line + 1
        if "expect" not in entries:
            return FlowStep(line, name, tool, args, fallbacks)
        if name != "execute_command" or "exit_code" not in self._mapping(entries["expect"]):
            expect, changes = self._expectation(entries["expect"], tool)
            return FlowStep(line, name, tool, args, fallbacks, expect, changes=changes)
        self._only(entries["expect"], ("exit_code",))
        status = self._mapping(entries["expect"])["exit_code"]
        if not re.fullmatch("[0-9]{1,3}", self._text(status)):
            raise self._at(status, msg("exit_code is not a number"))
        return FlowStep(line, name, tool, args, exit_code=int(self._text(status)))

    def _expectation(self, node: yaml.Node, tool: Tool) -> tuple[Data, bool]:
        if (changed := self._mapping(node).get("changed")) is None:
            return self._arguments(node, self._find("ui_wait")[0], {}), False
        self._only(node, ("changed", "timeout_ms"))
        if coerce(self._text(changed), {"type": "boolean"}) is not True or tool.effect != Effect.DESKTOP:
            raise self._at(changed, msg("only a step in a window can expect a change, as `changed: true`"))
        rest = yaml.MappingNode(node.tag, [pair for pair in node.value if pair[1] is not changed])
        return self._arguments(rest, self._find("ui_wait")[0], {}), True

    def _fallback(self, node: yaml.Node, window: str) -> str | Anchor:
        if not isinstance(node, yaml.MappingNode):
            return self._selector(node)
        self._only(node, _ANCHOR_PARTS)
        parts = self._mapping(node)
        if not any(map(self._text, parts.values())):
            raise self._at(
                node,
                msg("this fallback says nothing"),
                msg("give it one of: {parts}", parts=joined(", ", _ANCHOR_PARTS)),
            )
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
                raise self._at(
                    nodes.get(name, node),
                    msg("{subject}: {detail}", subject=name or tool.name, detail=fault.message),
                )
        for name, mark in tool.marked(Refers).items():
            if mark == Refers.TARGET and name in nodes:
                self._selector(nodes[name])
        if (name := COMMAND_ARGUMENTS.get(tool.name, "")) and any(placeholders.names_in(args[name])):
            if sys.platform == "win32":
                raise self._at(nodes[name], msg("a value can be put into a bash command only"))
            with self._placed(nodes[name]):
                placeholders.command_quotings(args[name])
        return args

    def _selector(self, node: yaml.Node) -> str:
        text = self._text(node)
        if text.startswith("@"):
            raise self._at(
                node, msg("a ref does not outlast its window"), msg('use a selector, such as "button:Save"')
            )
        if "{{" not in text.partition(":")[0]:
            with self._placed(node):
                Selector.parse(placeholders.filled(text, defaultdict(lambda: "1")))
        return text

    def _value(self, node: yaml.Node) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._at(node, msg("it holds more than {limit:,} values", limit=MAX_VALUES))
        if isinstance(node, yaml.MappingNode):
            return {name: self._value(each) for name, each in self._mapping(node).items()}
        if isinstance(node, yaml.SequenceNode):
            return [self._value(each) for each in node.value]
        if "{{" in placeholders.literal_parts(node.value):
            raise self._at(
                node,
                msg("a {{{{ is not closed"),
                msg('write {{{{ name }}}}, or {{{{ "{{{{" }}}} for the braces themselves'),
            )
        return node.value

    def _mapping(self, node: yaml.Node) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self._at(node, msg("expected `name: value` pairs here"))
        entries: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._at(key, msg("a value that starts with {{{{ needs quotes"), 'write "{{ name }}"')
            if key.value in entries:
                raise self._at(key, msg("{name} is given twice", name=key.value))
            entries[key.value] = value
        return entries

    def _only(self, node: yaml.Node, known: Collection[str]) -> None:
        for key, _ in node.value:
            if key.value not in known:
                raise self._at(
                    key,
                    msg("{name!r} is not known here", name=key.value),
                    msg("use: {known}", known=joined(", ", known)),
                )

    def _list(self, node: yaml.Node | None) -> list[yaml.Node]:
        if node is not None and not isinstance(node, yaml.SequenceNode):
            raise self._at(node, msg("expected a list here"), msg("start each item with a dash"))
        return list(node.value) if node else []

    def _text(self, node: yaml.Node) -> str:
        self._value(node)
        return self._plain(node)

    def _plain(self, node: yaml.Node) -> str:
        """Return a scalar's text, in which braces are no placeholders."""
        if not isinstance(node, yaml.ScalarNode):
            raise self._at(node, msg("expected text here"))
        return str(node.value)

    def _at(self, node: yaml.Node, message: str, hint: str = "") -> DeskhandError:
        return flow_error(self._name, node.start_mark.line + 1, message, hint, step=self._step_name)

    @contextmanager
    def _placed(self, node: yaml.Node) -> Iterator[None]:
        try:
            yield
        except DeskhandError as error:
            raise self._at(node, error.message, error.hint) from None
