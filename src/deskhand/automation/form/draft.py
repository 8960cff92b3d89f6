"""Remembers what deskhand last typed into a program, so that the next run knows a half-filled form."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field

from deskhand.automation.columns import identity
from deskhand.automation.ledger import SCHEMA, digest
from deskhand.state import State


@dataclass
class Draft:
    """The last row that went into one program's form. Its cells are kept as digests."""

    form: str = ""  # the form's name in the ledger, since some titles change with what is typed
    cells: list[str] = field(default_factory=list)
    earlier_cells: list[str] = field(default_factory=list)  # a form that keeps its values shows both rows
    is_submitted: bool = False  # and was not refused
    process: str = ""  # a form in another start of the program holds nothing of it
    confirmation: str = ""  # a digest of the words that the program says at once for every row
    refusal: str = ""  # a digest of the last refusal that named no row, since its words may still be showing
    # The label and the prompt of each field that is known only by its text, which typing replaces.
    places: dict[str, tuple[str, str]] = field(default_factory=dict)
    date_patterns: dict[str, str] = field(default_factory=dict)  # by label

    @classmethod
    def load(cls, state: State, program: str) -> "Draft":
        state.require(SCHEMA)
        found = state.query("SELECT draft FROM ledger_drafts WHERE program = ?", (program,))
        return cls(**json.loads(found[0]["draft"])) if found else cls()

    def store(self, state: State, program: str) -> None:
        state.query("REPLACE INTO ledger_drafts VALUES (?, ?)", (program, json.dumps(asdict(self))))

    def begin(self, form: str, texts: Iterable[str]) -> None:
        """Take note of the row that is about to be typed."""
        self.form, self.is_submitted = form, False
        self.earlier_cells, self.cells = (
            self.cells,
            [digest(identity(text)) for text in texts if text.strip()],
        )

    def note_shown(self, values: Iterable[str]) -> None:
        """Take note of how the form shows the row, since a date or an amount may have been converted."""
        self.cells += [digest(identity(value)) for value in values if value.strip()]

    def has_trace(self, values: Iterable[str]) -> bool:
        """Tell whether deskhand typed any of these."""
        return any(self.explains([value]) for value in values)

    def explains(self, values: Sequence[str]) -> bool:
        """Tell whether deskhand typed what a form shows. Half is enough, since fields reformat their text."""
        typed = {*self.cells, *self.earlier_cells}
        ours = sum(digest(identity(value)) in typed for value in values)
        return ours > 0 and ours * 2 >= len(values)
