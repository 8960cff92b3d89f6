"""The models that the docs, help and hints name are ones that their makers still serve."""

import re
from pathlib import Path
from typing import get_args

import pytest
from anthropic.resources.messages.messages import DEPRECATED_MODELS
from anthropic.types import Model
from openai.types.shared import chat_model

from deskhand.models.services import SERVICES

ROOT = Path(__file__).parent.parent
# The changelog may name what users have to move away from.
TEXTS = [*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("src/**/*.py")]


def named(pattern):
    """Each name that follows a provider's prefix, with a file that has it."""
    found = ((file, re.findall(pattern, file.read_text("utf-8"))) for file in TEXTS)
    return {name.rstrip("."): file.name for file, names in found for name in names}


def served_by_openai():
    """The SDK keeps models that are shut down or soon will be, and lists them in a docstring."""
    _, heading, retired = Path(chat_model.__file__).read_text("utf-8").partition("Deprecated values:")
    assert heading
    return set(get_args(chat_model.ChatModel)) - set(re.findall(r'"([\w.-]+)"', retired))


def served_by_anthropic():
    return set(get_args(get_args(Model)[0])) - set(DEPRECATED_MODELS)


@pytest.mark.parametrize(
    ("pattern", "served"),
    [
        (r"openai:((?:gpt-|o\d)[\w.-]*)", served_by_openai),
        (r"anthropic:(claude-[\w.-]+)", served_by_anthropic),
    ],
)
def test_examples_name_models_that_the_makers_sdk_lists(pattern, served):
    examples = named(pattern)
    assert examples
    assert {name: file for name, file in examples.items() if name not in served()} == {}


def test_no_example_names_the_qwen3_that_always_thinks():  # ollama/ollama#12917
    assert "qwen3:4b" not in named(r"ollama(?::| pull )([\w.:-]+)")


def test_the_manual_gives_each_services_address_and_key():
    rows = [
        line for line in (ROOT / "docs/models.md").read_text("utf-8").splitlines() if line.startswith("|")
    ]
    for service in SERVICES:
        facts = service.name, service.base_url.replace("{resource}", "RESOURCE"), service.key_variable or ""
        assert any(all(fact in row for fact in facts) for row in rows), service.name
