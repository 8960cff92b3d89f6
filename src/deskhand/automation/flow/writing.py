"""Writes a flow file as a person would: a line for each call."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from deskhand.automation.flow.file import VERSION


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        plain = data.isprintable() and not set(data) & set(":{}[],#'\"?") and data == data.strip()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if plain and data else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def flow_text(
    head: Mapping[str, Any], steps: Sequence[Mapping[str, Any] | str], windows: Mapping[str, Any]
) -> str:
    """A step that is mere text becomes a comment."""
    lines = [f"version: {VERSION}"]
    for key, value in head.items():
        lines += _block(key, value) if isinstance(value, dict) else [f"{key}: {inline(value)}"] * bool(value)
    lines.append("steps:")
    for step in steps:
        if isinstance(step, str):
            lines.append(f"  # {''.join(filter(str.isprintable, step))}")
        else:
            parts = [f"{key}: {inline(value)}" for key, value in step.items() if value or key not in _BESIDE]
            lines += [f"  - {parts[0]}", *(f"    {part}" for part in parts[1:])]
    return "\n".join([*lines, *_block("windows", windows), ""])


_BESIDE = ("fallbacks", "expect")


def inline(value: Any) -> str:
    listed = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30
    )
    return listed.strip()[1:-1]


def _block(key: str, entries: Mapping[str, Any]) -> list[str]:
    lines = [f"  {inline(name)}: {inline(value)}" for name, value in entries.items()]
    return [f"{key}:", *lines] if lines else []
