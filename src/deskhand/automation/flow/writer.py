"""Writes the text of a flow file, with each step on a line of its own unless it is long."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from deskhand.automation.flow.file import BESIDE, LOOP, VERSION
from deskhand.desktop.selectors import is_chain

LONGEST_INLINE = 160  # Arguments that take more characters get a line each, so that a person can edit them.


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
    lines = []
    for key, value in head.items():
        if isinstance(value, dict):
            lines += _block(key, value)
        elif value:
            lines.append(f"{key}: {inline(value)}")
    version = VERSION if head.get("key") or any(map(_needs_version_2, steps)) else 1
    return "\n".join(
        [f"version: {version}", *lines, "steps:", *_steps(steps), *_block("windows", windows), ""]
    )


def _needs_version_2(step: Mapping[str, Any] | str) -> bool:
    if isinstance(step, str):
        return False
    name, args = next(iter(step.items()))
    return name == LOOP or is_chain(str(args.get("target", "")))


def _steps(steps: Sequence[Mapping[str, Any] | str]) -> list[str]:
    lines = []
    for step in steps:
        if isinstance(step, str):
            lines.append(f"  # {''.join(filter(str.isprintable, step))}")
        elif LOOP in step:
            lines += [f"  - {LOOP}:", *(f"    {line}" for line in _steps(step[LOOP]))]
        else:
            kept = [(key, value) for key, value in step.items() if value or key not in BESIDE]
            parts = [line for key, value in kept for line in _entry(key, value)]
            lines += [f"  - {parts[0]}", *(f"    {part}" for part in parts[1:])]
    return lines


def _entry(key: str, value: Any) -> list[str]:
    """Return the lines of one key of a step, such as its tool with the arguments."""
    text = inline(value)
    return (
        _block(key, value) if isinstance(value, dict) and len(text) > LONGEST_INLINE else [f"{key}: {text}"]
    )


def inline(value: Any) -> str:
    """Return a value as YAML on one line."""
    listed = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30
    )
    return listed.strip()[1:-1]


def _block(key: str, entries: Mapping[str, Any]) -> list[str]:
    lines = [f"  {inline(name)}: {inline(value)}" for name, value in entries.items()]
    return [f"{key}:", *lines] if lines else []
