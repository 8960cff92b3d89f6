"""Builds the script that PowerShell runs for a command, and makes up for what Windows PowerShell 5.1 lacks.

The policy judges the command as it was written. So nothing here adds a program to it, and what is put into
it holds no quote, `#` or line break, which could move the end of a string or a comment.
"""

from collections.abc import Iterator
from typing import NamedTuple

from deskhand.shell.bash_syntax import UnreadableError
from deskhand.shell.windows.powershell import PowerShellToken, tokens

# The execution policy would block npm, npx and every other .ps1. This option lasts only for this process
# and its children, and a Group Policy still overrides it.
_OPTIONS = ("-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command")

# Where a policy has locked PowerShell down, the first of these is refused.
_SET_UP = (
    "try { $OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new() } catch {}",
    "$ProgressPreference = 'SilentlyContinue'",
)
_SET_UP_VERSION_5 = (
    # These aliases hide the programs that people mean, and that the policy takes them for.
    "Remove-Item Alias:curl, Alias:sc -Force -ErrorAction Ignore",
    # Otherwise > writes UTF-16, and Invoke-WebRequest needs Internet Explorer.
    "$PSDefaultParameterValues['Out-File:Encoding'] = 'utf8'",
    "$PSDefaultParameterValues['Invoke-WebRequest:UseBasicParsing'] = $true",
    # It takes a program for failed if that writes to a redirected stderr, whatever its exit code.
    "function Test-DeskhandSuccess($ok) { $ok -or ($Error.Count -and "
    "$Error[0].FullyQualifiedErrorId -like 'NativeCommandError*' -and $LASTEXITCODE -eq 0) }",
)
# By itself PowerShell would turn every program's failure into 1.
_EXIT_WITH_FAILURE = "{ if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"

_KEEP_STATUS = "; $DeskhandOk = Test-DeskhandSuccess $?"
_CONDITIONS = {"&&": "; if ($DeskhandOk) {", "||": "; if (-not $DeskhandOk) {"}
# An ignored error is the only silent way to make $? false.
_RESTORE_STATUS = "; if (-not $DeskhandOk) { Write-Error failed -ErrorAction Ignore }"


class _Replacement(NamedTuple):
    """Holds the text that takes the place of a span of the source."""

    start: int
    end: int
    text: str


def arguments(command: str, *, is_version_5: bool) -> list[str]:
    """Return the arguments that make PowerShell run a command and exit with its status."""
    set_up, succeeded = "; ".join(_SET_UP), "$?"
    if is_version_5:
        set_up, succeeded = "; ".join(_SET_UP + _SET_UP_VERSION_5), "(Test-DeskhandSuccess $?)"
        command = for_version_5(command)
    return [*_OPTIONS, f"{set_up}\n{command}\n\n;if (-not {succeeded}) {_EXIT_WITH_FAILURE}"]


def for_version_5(command: str) -> str:
    """Write `&&` and `||` as `if` statements. What cannot be read is left for PowerShell to report."""
    try:
        top = tokens(command)
        replacements = [*_needless_merges(command, top), *_rewrite_block(command, top)]
    except (UnreadableError, RecursionError):
        return command
    pieces, at = [], 0
    for start, end, text in sorted(replacements, key=lambda each: each[:2]):
        pieces += [command[at:start], text]
        at = end
    return "".join(pieces) + command[at:]


def _needless_merges(source: str, top: list[PowerShellToken]) -> Iterator[_Replacement]:
    """Drop `2>&1` where both streams go to deskhand anyway. Version 5 would dress each line as an error."""
    for pipelines, _ in _statements(source, top):
        for pipeline in filter(None, pipelines):
            last = pipeline[-1]
            is_captured = any(t.kind in ("pipe", "redirect") or _text(source, t) == "=" for t in pipeline)
            # In `python2>&1` the digit belongs to the name.
            if source[last.start - 1 : last.end] == " 2>&1" and not is_captured:
                yield _Replacement(last.start, last.end, "")


def _rewrite_block(source: str, block: list[PowerShellToken]) -> Iterator[_Replacement]:
    """Rewrite the chains among these tokens, and those inside their brackets."""
    for pipelines, operators in _statements(source, block):
        if operators and not all(pipelines):
            raise UnreadableError
        for pipeline in pipelines:
            yield from _rewrite_brackets(source, pipeline, is_chained=bool(operators))
        for place, operator in enumerate(operators):
            text = _KEEP_STATUS + " }" * (place > 0) + _CONDITIONS[_text(source, operator)]
            yield _Replacement(operator.start, operator.end, text)
        if operators:
            end = pipelines[-1][-1].end
            yield _Replacement(end, end, f" {_KEEP_STATUS} }}{_RESTORE_STATUS}")


def _rewrite_brackets(
    source: str, pipeline: list[PowerShellToken], *, is_chained: bool
) -> Iterator[_Replacement]:
    """Rewrite what is inside a pipeline's brackets. Plain parentheses cannot hold several statements."""
    for bracket in (token for token in pipeline if token.kind == "open"):
        has_chain = any(_text(source, token) in _CONDITIONS for token in bracket.inside)
        opening = closing = None
        if source[bracket.start] == "(" and len(pipeline) == 1 and (is_chained or has_chain):
            opening = closing = " "  # In version 5, $? is true after any parentheses.
        elif source[bracket.start] == "(" and has_chain:
            opening, closing = "($(", "))"
        yield from _rewrite_block(source, bracket.inside)
        if opening and closing:
            yield _Replacement(bracket.start, bracket.start + 1, opening)
            yield _Replacement(bracket.end - 1, bracket.end, closing)


def _statements(
    source: str, block: list[PowerShellToken]
) -> Iterator[tuple[list[list[PowerShellToken]], list[PowerShellToken]]]:
    """Yield each statement as its pipelines, and the `&&` and `||` between them."""
    pipelines: list[list[PowerShellToken]] = [[]]
    operators: list[PowerShellToken] = []
    previous = ""
    for token in block:
        text = _text(source, token)
        if text in ("\r", "\n") and previous in ("&&", "||", "|", ",", "="):
            continue  # The statement goes on in the next line.
        previous = text
        if text in _CONDITIONS:
            operators.append(token)
            pipelines.append([])
        elif token.kind == "end":
            yield pipelines, operators
            pipelines, operators = [[]], []
        else:
            pipelines[-1].append(token)
    yield pipelines, operators


def _text(source: str, token: PowerShellToken) -> str:
    return source[token.start : token.end]
