import sys

import pytest

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
]

INSTALLS = {
    "uv": f"uv venv -c -p {sys.executable} && uv pip install -p .venv six==1.16.0",
    "npm": "echo {} > package.json && npm install --no-audit is-number@7.0.0",
}


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("program", "installed"), [("uv", "six.py"), ("npm", "is-number")])
def test_an_install_says_it_needs_the_network_and_works_with_it(
    trusting_box, workspace, tmp_path, monkeypatch, program, installed
):
    for variable in ("UV_CACHE_DIR", "npm_config_cache"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    args = {"command": INSTALLS[program], "timeout_ms": 180_000}
    offline = trusting_box.invoke("execute_command", args)
    assert offline["exit_code"] != 0
    assert "network: true" in offline["notes"][-1]
    online = trusting_box.invoke("execute_command", args | {"network": True})
    assert online["exit_code"] == 0, online
    assert list(workspace.rglob(installed))
