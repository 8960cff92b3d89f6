"""A window as a replay keeps it from step to step, so that it is not read anew for each."""

from deskhand.automation.columns import name_key
from deskhand.automation.fields import Field, find_fields
from deskhand.automation.flow.landmarks import INPUTS
from deskhand.automation.window_cache import WindowCache, speakers
from deskhand.desktop.element import Element, Window
from deskhand.desktop.selectors import Selector, matching
from deskhand.desktop.session import Desktop

_LASTING = INPUTS | {"button", "group"}  # rows and menus come and go


class FlowWindow(WindowCache):
    """Also remembers what each selector matched, and knows when that can no longer be trusted."""

    def __init__(self, desktop: Desktop, window: Window) -> None:
        super().__init__(desktop, with_captions=True)
        root = desktop.read(window)
        self.watch(root, find_fields(root))
        self._company = {each.id for each in desktop.app_windows(window)}
        labels = {name_key(each.label) for each in self.fields} - {""}
        texts = speakers(root, set())
        self._labels = [(e, e.name) for e in texts if e.role == "label" and name_key(e.name) in labels]
        self._matches: dict[str, list[tuple[Element, str]]] = {}  # with the names that they had
        self._owners: dict[Element, Field | None] = {}
        self.is_fresh = True  # nothing has been done since it was read

    @property
    def has_company(self) -> bool:
        """Whether its program has other windows."""
        return len(self._company) > 1

    def invalidate(self) -> None:
        super().invalidate()
        self.is_fresh = False

    def is_current(self) -> bool:
        """Tell whether the window is open, with its fields and labels as they were and no new dialog."""
        if self.is_fresh:
            return True
        observation = self.last_observation()
        texts = {key.partition(" ")[2]: text for key, text in observation.texts.items()}
        is_relabelled = any(texts.get(label.handle) != name for label, name in self._labels)
        has_dialog = any(each.id not in self._company for each in observation.others)
        return bool(observation.window) and not (is_relabelled or has_dialog or observation.generation)

    def only(self, selector: str) -> Element | None:
        """Give the selector's one match, if it can be trusted to be that still."""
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
        """Give the field that an element is, or whose radio buttons it holds."""
        if element not in self._owners:
            inside = set(element.walk())
            found = [each for each in self.fields if inside.issuperset(each.elements)]
            is_it = len(found) == 1 and (element.role in INPUTS or found[0].kind == "radio")
            self._owners[element] = found[0] if is_it else None
        return self._owners[element]
