"""Follows which values a flow has kept at each of its steps, to tell them from its parameters."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from deskhand.automation.flow.steps import LINE_NUMBER, ParameterUse, flow_error
from deskhand.automation.input_table import name_key
from deskhand.i18n import msg


@dataclass
class KeptNames:
    """Holds the keys of the values that are kept on every way to one point of a flow."""

    keys: set[str] = field(default_factory=set)
    is_reached: bool = True  # No `skip` has ended the row.


class ValueScope:
    """Is told of each placeholder and each `keep` in the order of the file."""

    def __init__(self) -> None:
        self.is_in_loop = False
        self._here = KeptNames()
        self._anywhere: set[str] = set()
        self._uses: list[ParameterUse] = []

    def use(self, names: Iterable[str], line: int, step: str, place: str) -> None:
        """Note the placeholders of a step."""
        others = (name for name in names if name_key(name) not in self._here.keys)
        self._uses += [ParameterUse(name, line, step, place, self.is_in_loop) for name in others]

    def keep(self, names: Iterable[str]) -> None:
        """Note the values that a step keeps."""
        keys = set(map(name_key, names))
        self._here.keys |= keys
        self._anywhere |= keys

    def end(self) -> None:
        """Note a `skip`, after which no step of its branch is taken."""
        self._here.is_reached = False

    @contextmanager
    def branch(self) -> Iterator[KeptNames]:
        """Follow steps that may not be taken. Yields what is kept once they have been."""
        around, self._here = self._here, KeptNames(set(self._here.keys))
        yield self._here
        self._here = around

    def join(self, *branches: KeptNames) -> None:
        """Go on after branches, of which one has been taken."""
        if reached := [each.keys for each in branches if each.is_reached]:
            self._here.keys |= set.intersection(*reached)
        else:
            self.end()

    @contextmanager
    def loop(self) -> Iterator[None]:
        """Follow the steps for a line, whose values last only as long as the line."""
        with self.branch() as inside:
            inside.keys.add(LINE_NUMBER)
            self.is_in_loop = True
            yield
            self.is_in_loop = False

    def parameter_uses(self, flow: str, defaults: Collection[str]) -> list[ParameterUse]:
        """List the uses of parameters. Raises for a kept value that is used where it may be missing."""
        for use in self._uses:
            if name_key(use.name) in self._anywhere and name_key(use.name) not in defaults:
                raise flow_error(
                    flow,
                    use.line,
                    msg("{{{{ {name} }}}} may not have been kept yet", name=use.name),
                    msg(
                        "keep it in an earlier step, and not only in one branch or for one line; "
                        "or give it a value under `defaults`"
                    ),
                    step=use.step,
                )
        return [use for use in self._uses if name_key(use.name) not in self._anywhere]
