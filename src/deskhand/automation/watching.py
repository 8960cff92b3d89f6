"""What a form and its program show at one moment, read cheaply enough to do it twice for each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from deskhand.automation.fields import Field, name_key
from deskhand.desktop.element import Element, Window
from deskhand.desktop.session import Desktop

_LISTS = ("table", "list", "listbox", "tree")
_TEXTS = ("label", "status", "alert", "textbox", "spinbutton", "heading")
_MUTE = ("menu", "menubar", "button", "combobox", "checkbox", "radio")


@dataclass(frozen=True)
class Look:
    values: dict[Field, str]
    texts: dict[str, str]  # by element
    sizes: dict[str, int]  # of lists
    form: Window | None  # None once it has closed
    others: list[Window]
    blocked: bool  # its submit button is disabled


class Watcher:
    def __init__(
        self,
        desktop: Desktop,
        root: Element,
        fields: Sequence[Field],
        button: Element | None,
        *,
        with_captions: bool = False,
    ) -> None:
        self._captions = set() if with_captions else {name_key(field.label) for field in fields}
        self._desktop = desktop
        self._root = root
        self.window = root.window
        self._fields = fields
        self._inputs = [element for field in fields for element in field.elements]
        self._typed = [field.elements[0] for field in fields if field.kind in ("text", "number")]
        self._button = button
        self._inputs += [button] if button else []
        self._shifting = False  # it makes and drops elements, so that only a whole read sees them all
        self._speakers: dict[str, Element] = {}
        self._adopt(root)
        self._shifting = root.is_seen  # an empty label cannot be seen

    def look(self, *, whole: bool = False, brief: bool = False) -> Look:
        """Fields first and windows last: a save that clears the form, then complains, is never half seen."""
        if whole or self._shifting:
            self._survey()
        typed = self._typed if brief else []  # their states are not needed to read them back
        self._desktop.refresh_values(typed)
        self._desktop.refresh(
            [*(each for each in self._inputs if each not in typed), *self._speakers.values()]
        )
        showing = {key: each for key, each in self._speakers.items() if not each.states & {"hidden", "gone"}}
        sizes = {key: self._desktop.row_count(each) for key, each in showing.items() if each.role in _LISTS}
        texts = {key: text_of(each) for key, each in showing.items() if key not in sizes}
        windows = self._desktop.app_windows(self.window)
        form = next((window for window in windows if window.id == self.window.id), None)
        return Look(
            values={field: field.value for field in self._fields},
            texts=texts | {"title": form.title} if form else {},
            sizes=sizes,
            form=form,
            others=[window for window in windows if window is not form and window.responding],
            blocked=bool(self._button and "disabled" in self._button.states),
        )

    def is_standing(self) -> bool:
        """Whether the fields are still the same elements: some programs build them anew for each record."""
        self._desktop.refresh(self._inputs)
        return not any("gone" in element.states for element in self._inputs)

    def _survey(self) -> None:
        if any(window.id == self.window.id for window in self._desktop.app_windows(self.window)):
            self._adopt(self._desktop.read_again(self._root))

    def _adopt(self, root: Element) -> None:
        found = {
            each.handle: each
            for each in speakers(root, {element.handle for element in self._inputs})
            if not (each.role == "label" and each.name and name_key(each.name) in self._captions)
        }
        self._shifting |= not found.keys() <= self._speakers.keys()
        self._speakers = {
            key: each for key, each in self._speakers.items() if "gone" not in each.states
        } | found


def speakers(element: Element, inputs: set[str]) -> Iterator[Element]:
    """The elements in which a program may say something."""
    if element.handle in inputs or element.role in _MUTE:
        return
    if element.role in _LISTS or element.role in _TEXTS:
        yield element
    if element.role not in _LISTS:
        for child in element.children:
            yield from speakers(child, inputs)


def text_of(element: Element) -> str:
    return element.value or ("" if element.role in ("textbox", "spinbutton") else element.name)
