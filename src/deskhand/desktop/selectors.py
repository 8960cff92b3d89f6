"""Matches `role:name` selectors against elements, and explains a selector with no match or several."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from deskhand.desktop.element import CELLS, COLLECTIONS, CONTROLS, MENU_ITEMS, Element, plain
from deskhand.errors import Code, DeskhandError

RefsOf = Callable[[Sequence[Element]], list[str]]

ROLES = frozenset(
    {
        *(CONTROLS | COLLECTIONS),
        *("alert", "alertdialog", "dialog", "document", "form", "generic", "group", "heading", "img"),
        *("label", "listitem", "menu", "menubar", "meter", "paragraph", "progressbar", "row", "scrollbar"),
        *("separator", "status", "tablist", "toolbar", "tooltip", "window"),
    }
)
_KINDS = {
    "menuitem": MENU_ITEMS,
    "menu": {"menu", "menuitem"},
    "dialog": {"dialog", "alertdialog"},
    "text": {"label"},
    "searchbox": {"textbox"},
    "gridcell": {"cell"},
    "grid": {"table"},
    "image": {"img"},
}
_DATA = CELLS | {"option", "treeitem", "listitem", "link"}  # where an underscore or a dot is meant
_MOST_LISTED = 10


class Selector(NamedTuple):
    """Holds the role and the name to look for. None matches any."""

    role: str | None
    name: str | None

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Parse `role:name`. A role alone takes any name, and `:name` takes any role."""
        role, colon, name = text.partition(":")
        if not colon and role.strip().lower() not in ROLES | _KINDS.keys():
            hint = 'pass a ref from ui_snapshot, such as @k3f9, or role:name, such as "button:Save"'
            raise DeskhandError(Code.INVALID_ARGS, f'"{text}" is neither a ref nor a selector', hint)
        return cls(known_role(role), name if colon else None)

    def __str__(self) -> str:
        return (self.role or "element") + ("" if self.name is None else f' named "{self.name}"')


def known_role(role: str | None) -> str | None:
    """Return a role in lower case, or None if it is empty. Raises INVALID_ARGS for an unknown one."""
    role = (role or "").strip().lower()
    if role and role not in ROLES and role not in _KINDS:
        raise DeskhandError(
            Code.INVALID_ARGS, f'there is no role "{role}"', f"roles: {', '.join(sorted(ROLES))}"
        )
    return role or None


def matching(root: Element, role: str | None = None, name: str | None = None) -> list[Element]:
    """List the elements of a tree that have this role and this name."""
    roles = _KINDS.get(role, {role}) if role else None
    found = [element for element in root.walk() if roles is None or element.role in roles]
    if name is None:
        return found
    found = called(found, name)
    # A field and its label share a name, and nobody means the label.
    return found if role else [element for element in found if element.role != "label"] or found


def called(elements: Iterable[Element], name: str) -> list[Element]:
    """List the elements with this whole name. Mnemonics and an ellipsis are ignored if none has it as it is.

    A field's aliases count only if nothing but plain text has the name.
    """
    elements = list(elements)
    folded, bare = _folded(name), plain(name)
    exact = [element for element in elements if _folded(element.name) == folded]
    alike = exact or [e for e in elements if bare and e.role not in _DATA and plain(e.name) == bare]
    if any(element.role != "label" for element in alike):
        return alike
    return alike + [e for e in elements if bare and any(plain(alias) == bare for alias in e.aliases)]


def ambiguous(found: list[Element], wanted: Selector, refs_of: RefsOf | None) -> DeskhandError:
    """Make the error for a selector with several matches, which lists them and where they are."""
    shown = found[:_MOST_LISTED]
    refs = refs_of(shown) if refs_of else [""] * len(shown)
    lines = [f"  {ref}  {whereabouts(element)}" for ref, element in zip(refs, shown, strict=True)]
    matches = [{"ref": ref, "role": e.role, "name": e.name} for ref, e in zip(refs, shown, strict=True)]
    message = "\n".join([f"there are {len(found)} of {wanted}", *lines])
    hint = "pass one of these refs" if refs_of else "name it more exactly"
    return DeskhandError(Code.AMBIGUOUS_TARGET, message, hint, {"matches": matches})


def not_found(root: Element, wanted: Selector) -> DeskhandError:
    """Make the error for a selector with no match, which suggests the nearest names."""
    named = {f"{e.role}:{e.name[:80]}": e for e in root.walk() if e.name and e.role in CONTROLS}
    near = [key for key, e in named.items() if wanted.name and plain(wanted.name) in plain(e.name)][:5]
    near = near or difflib.get_close_matches(f"{wanted.role}:{wanted.name}"[:100], named, 5, 0.5)
    hint = f"nearest: {', '.join(near)}" if near else "ui_snapshot shows what is there"
    return DeskhandError(Code.NOT_FOUND, f"{root.window} shows no {wanted}", hint, {"nearest": near})


def whereabouts(element: Element) -> str:
    """Describe enough of what is around an element to tell it from its namesakes."""
    around = [above for above in element.ancestors() if above.name or above.role in ("toolbar", "menubar")]
    beside = [name for name in row_names(element) if name != element.name][:3]
    path = " > ".join(map(str, [*reversed(around[:2]), element]))
    return f"{path} in the row of {', '.join(beside)}" if beside else path


def row_names(element: Element) -> list[str]:
    """List the texts of the row that an element is, or is in."""
    row: Element | None = element
    while row and row.role not in ("row", "listitem", "option"):
        row = row.parent
    return [part.name for part in row.walk() if part.name] if row else []


def _folded(name: str) -> str:
    return " ".join(name.split()).rstrip(":： ").casefold()
