"""Click's completion for shells, which by itself would take away the shell's completion of paths."""

from click import shell_completion
from click.shell_completion import CompletionItem, ShellComplete


class _OrPaths(ShellComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        return super().get_completions(args, incomplete) or [CompletionItem(incomplete, type="file")]


def fall_back_on_paths() -> None:
    for shell in (shell_completion.BashComplete, shell_completion.ZshComplete, shell_completion.FishComplete):
        shell_completion.add_completion_class(type(shell.__name__, (_OrPaths, shell), {}))
