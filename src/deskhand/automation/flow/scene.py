"""A window as a replay keeps it from step to step, so that it is not read anew for each."""

from functools import cached_property

from deskhand.automation.fields import Field, find_fields, name_key
from deskhand.automation.flow.landmarks import INPUTS
from deskhand.automation.watching import Look, Watcher, speakers
from deskhand.desktop.element import Element, Window
from deskhand.desktop.selectors import Selector, matching
from deskhand.desktop.session import Desktop

_LASTING = INPUTS | {"button", "group"}  # rows and menus come and go


class Scene:
    def __init__(self, desktop: Desktop, window: Window) -> None:
        self.window = window
        self.root = desktop.read(window)
        self._desktop = desktop
        self._company = {each.id for each in desktop.app_windows(window)}
        self._fields = find_fields(self.root)
        labels = {name_key(each.label) for each in self._fields} - {""}
        said = speakers(self.root, set())
        self._captions = {e.handle: e.name for e in said if e.role == "label" and name_key(e.name) in labels}
        self._matches: dict[str, list[tuple[Element, str]]] = {}  # with the names that they had
        self._owners: dict[Element, Field | None] = {}
        self._look: Look | None = None
        self.is_fresh = True  # nothing has been done since it was read

    @property
    def has_company(self) -> bool:
        return len(self._company) > 1

    def stir(self) -> None:
        """Something has been done, after which only a new look tells."""
        self._look, self.is_fresh = None, False

    def look(self, *, whole: bool = False, brief: bool = False) -> Look:
        self._look = self._watcher.look(whole=whole, brief=brief)
        return self._look

    def last_look(self) -> Look:
        return self._look or self.look()

    def stands(self) -> bool:
        """Whether the window is open, with its labels as they were and no new dialog before it."""
        if self.is_fresh:
            return True
        look = self.last_look()
        relabelled = any(look.texts.get(key) != text for key, text in self._captions.items())
        return bool(look.form) and not relabelled and all(each.id in self._company for each in look.others)

    def only(self, selector: str) -> Element | None:
        """The selector's one match, if it can be trusted to be that still."""
        if selector not in self._matches:
            found = matching(self.root, *Selector.parse(selector))
            self._matches[selector] = [(each, each.name) for each in found if each.showing]
        if len(self._matches[selector]) != 1:
            return None
        element, name = self._matches[selector][0]
        if self.is_fresh:
            return element
        if element.role not in _LASTING or element.inside("table", "tree", "listbox", "list"):
            return None
        if not (field := self.field(element)):
            self._desktop.refresh([element])
        parts = field.elements if field else [element]
        return element if element.name == name and all(each.showing for each in parts) else None

    def field(self, element: Element) -> Field | None:
        """The field that an element is, or whose radio buttons it holds."""
        if element not in self._owners:
            inside = set(element.walk())
            found = [each for each in self._fields if inside.issuperset(each.elements)]
            is_it = len(found) == 1 and (element.role in INPUTS or found[0].kind == "radio")
            self._owners[element] = found[0] if is_it else None
        return self._owners[element]

    @cached_property
    def _watcher(self) -> Watcher:
        return Watcher(self._desktop, self.root, self._fields, None, with_captions=True)
