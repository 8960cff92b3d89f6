"""The settings `reasoning` and `max_output_tokens` reach each model, however it was chosen."""

import pytest

from deskhand import config
from deskhand.models.providers import resolve
from fixtures.errors import fails
from fixtures.scripted_model import call, refusal

FILE = """
model = "openai:m"
reasoning = "low"
max_output_tokens = 3000
[models.plain]
model = "ollama:m"
[models.deep]
model = "openai:m"
reasoning = "high"
"""


def settings_of(spec):
    found = resolve(config.load(), spec)
    return found.reasoning, found.max_output_tokens


def test_a_variable_beats_a_models_entry_which_beats_the_top_level(home, monkeypatch):
    (home / "config.toml").write_text(FILE)
    for spec in (None, "plain", "anthropic:m", "embedded"):
        assert settings_of(spec) == ("low", 3000)
    assert settings_of("deep") == ("high", 3000)
    monkeypatch.setenv("DESKHAND_REASONING", "none")
    monkeypatch.setenv("DESKHAND_MAX_OUTPUT_TOKENS", "500")
    assert settings_of("deep") == settings_of("anthropic:m") == ("none", 500)


def test_a_wrong_effort_is_told_the_right_ones(monkeypatch):
    monkeypatch.setenv("DESKHAND_REASONING", "lots")
    with fails("INVALID_ARGS", "'medium'"):
        config.load()


@pytest.mark.parametrize(("chosen", "effort"), [("deep", "high"), ("quick", "minimal"), ("openai:m", "low")])
def test_a_resumed_run_has_the_settings_that_it_began_with(home, serve, command, chosen, effort):
    server = serve(call("list_directory", path="."), refusal("no credit", 402), "Done.")
    entry = f'model = "openai:m"\nbase_url = "{server.url()}"\n'
    (home / "config.toml").write_text(
        f'{entry}reasoning = "low"\n[models.quick]\n{entry}reasoning = "minimal"\n'
        f'[models.deep]\n{entry}reasoning = "high"\n'
    )
    run = command("run", "--json", "--model", chosen, "Look").lines[0]["run"]
    assert command("run", "--resume", run).stdout == "Done.\n"
    assert [body["reasoning_effort"] for body in server.requests] == [effort] * 3


def test_the_planner_has_its_own_settings(home, serve, command):
    server = serve(call("propose_plan", goal="Look", steps=["Look"]), "Done.")
    entry = f'base_url = "{server.url()}"\nmodel = "openai:m"\n'
    (home / "config.toml").write_text(
        f'{entry}max_output_tokens = 900\n[models.deep]\n{entry}reasoning = "high"\n'
    )
    assert command("run", "Look", "--planner", "deep").stdout == "Done.\n"
    sent = [(body.get("reasoning_effort"), body["max_tokens"]) for body in server.requests]
    assert sent == [("high", 900), (None, 900)]
