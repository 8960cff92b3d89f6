"""The language is the variable's, or else the setting's, or else the locale's."""

import pytest

from deskhand.language import language


@pytest.mark.parametrize(
    ("variables", "config", "expected"),
    [
        ({}, "", "en"),
        ({"LANG": "zh_CN.UTF-8"}, "", "zh"),
        ({"LANG": "de_DE.UTF-8"}, "", "en"),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "en_US.UTF-8"}, "", "en"),
        ({"LC_ALL": "zh_TW.UTF-8"}, "", "zh"),
        ({"LANGUAGE": "zh_CN:en"}, "", "zh"),
        ({"LANGUAGE": "zh_CN:en", "LC_ALL": "C"}, "", "en"),
        ({}, '\ufefflanguage = "zh"', "zh"),
        ({"LANG": "zh_CN.UTF-8"}, 'language = "en"', "en"),
        ({"DESKHAND_LANGUAGE": "en"}, 'language = "zh"', "en"),
        ({"DESKHAND_LANGUAGE": "zh"}, "", "zh"),
        ({"LANG": "zh_CN.UTF-8"}, "language = [broken", "zh"),
    ],
)
def test_the_language_is_chosen(home, monkeypatch, variables, config, expected):
    (home / "config.toml").write_text(config, "utf-8")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert language() == expected
