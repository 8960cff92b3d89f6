"""Finds the sentences of the page's scripts, and gives `static/text.js` their translations."""

import json
import re
from pathlib import Path

from deskhand.i18n import translate_template

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_CALL = re.compile(rf"\bt\(\s*({_STRING})|\bplural\(\s*({_STRING}),\s*({_STRING})")


def sentences_in(path: Path) -> list[str]:
    """Return each sentence that a script or a template passes to `t` or `plural`."""
    return [json.loads(it) for call in _CALL.findall(path.read_text("utf-8")) for it in call if it]


def catalog_script(folder: Path) -> str:
    """Write the module that holds the translation of each sentence of the scripts in a folder."""
    sentences = (sentence for path in folder.rglob("*.js") for sentence in sentences_in(path))
    return f"export default new Map({json.dumps([[it, translate_template(it)] for it in sentences])});\n"
