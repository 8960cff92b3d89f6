import base64
import io
import json
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import deskhand
from deskhand.gate.policy.approval import Answer
from fixtures.errors import fails
from tests.shell.calls import notes, run, shell, write_rules
from tests.shell.packages import write_npm_package, write_wheel

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
    pytest.mark.usefixtures("user_home"),
]

PASSWORD = "s3cret-pw"
WHEEL = "sample-1.0-py3-none-any.whl"
NPM = "npm install --no-audit --no-fund --no-update-notifier library"
PIP = "/usr/bin/python3 -m pip install --no-input --disable-pip-version-check --target libs sample"

SETTINGS = {
    ".npmrc": f"save-exact=true\n//host/:_authToken={PASSWORD}\n",
    ".yarnrc.yml": f'nodeLinker: pnp\nnpmAuthToken: "{PASSWORD}"\n',
    "pip.conf": f"[global]\nindex-url = https://ann:{PASSWORD}@host/simple\n",
    ".pypirc": f"[pypi]\npassword = {PASSWORD}\n",
    ".netrc": f"machine host login ann password {PASSWORD}\n",
    ".cargo/credentials.toml": f'[registry]\ntoken = "{PASSWORD}"\n',
    ".my.cnf": f"[client]\npassword={PASSWORD}\n",
    ".pgpass": f"host:5432:db:ann:{PASSWORD}\n",
    ".m2/settings.xml": f"<settings><server><password>{PASSWORD}</password></server></settings>",
    ".gradle/gradle.properties": f"storePassword={PASSWORD}\n",
    ".git-credentials": f"https://ann:{PASSWORD}@host\n",
    "nuget.config": f'<add key="ClearTextPassword" value="{PASSWORD}" />',
}


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """The host and port of an npm and PyPI registry that wants a password. It also serves `served/`."""
    for name in ("PIP_FIND_LINKS", "PIP_INDEX_URL", "PIP_CONFIG_FILE", "npm_config_registry"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_wheel(tmp_path / WHEEL)
    write_npm_package(tmp_path / "package")
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add(tmp_path / "package", "package")
    logins = (f"Bearer {PASSWORD}", "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] in logins
            file = tmp_path / "served" / self.path.partition("?")[0].lstrip("/")
            body = (file.read_bytes() if file.is_file() else pages.get(self.path, b"")) if allowed else b""
            self.send_response(200 if body else 404 if allowed else 401)
            self.send_header("Content-Type", "text/html" if "simple" in self.path else "application/json")
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        host = f"127.0.0.1:{server.server_port}"
        version = {"name": "library", "version": "1.0.0", "dist": {"tarball": f"http://{host}/library.tgz"}}
        about = {"name": "library", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        pages = {
            "/library": json.dumps(about).encode(),
            "/library.tgz": packed.getvalue(),
            "/simple/sample/": f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(),
            f"/{WHEEL}": (tmp_path / WHEEL).read_bytes(),
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        server.shutdown()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_files_with_logins_are_secret(box, workspace, user_home):
    write(workspace, SETTINGS)
    write(user_home, SETTINGS)
    output = run(box, "grep -rh '' . ~/.[a-z]* | rev")["output"]
    assert PASSWORD[::-1] not in output
    assert "save-exact=true"[::-1] in output
    assert not box.invoke("search_files", {"pattern": PASSWORD})["matches"]
    for name in SETTINGS:
        with fails("DENIED", "secret"):
            box.invoke("read_file", {"path": name})


def test_settings_with_no_login_are_ordinary_files(box, workspace):
    files = {
        ".npmrc": "# put your token here\nalways-auth=true\n//host/:_authToken=${NPM_TOKEN}\n",
        "pip.conf": "[global]\nindex-url = https://host:8080/simple\n",
        "settings.xml": "<server><password>${env.PASSWORD}</password></server>\n",
        ".gitconfig": '[remote "a"]\nurl = https://ann@host/a\nfetch = refs/heads/fix-token:refs/remotes/a\n',
        "locales/auth.json": '{"password": "Password"}\n',
    }
    write(workspace, files)
    assert run(box, f"cat {' '.join(files)}")["output"] == "".join(files.values())


@pytest.mark.parametrize(
    "place",
    [
        "~/.npmrc",
        "~/.config/pip/pip.conf",
        "PIP_INDEX_URL",
        *(pytest.param(it, marks=pytest.mark.full) for it in (".npmrc", "NPM_TOKEN", "~/.netrc", "a script")),
    ],
)
def test_an_install_that_needs_a_login_works_after_one_approval(
    workspace, user_home, registry, monkeypatch, place
):
    npmrc = f"registry=http://{registry}/\n//{registry}/:_authToken="
    index = f"http://ann:{PASSWORD}@{registry}/simple"
    command, in_home, in_workspace, variables = {
        "~/.npmrc": (NPM, {".npmrc": npmrc + PASSWORD}, {}, {}),
        ".npmrc": (NPM, {}, {".npmrc": npmrc + PASSWORD}, {}),
        "NPM_TOKEN": (NPM, {}, {".npmrc": npmrc + "${NPM_TOKEN}"}, {"NPM_TOKEN": PASSWORD}),
        "a script": ("bash setup.sh", {".npmrc": npmrc + PASSWORD}, {"setup.sh": NPM}, {}),
        "~/.config/pip/pip.conf": (PIP, {".config/pip/pip.conf": f"[global]\nindex-url = {index}\n"}, {}, {}),
        "PIP_INDEX_URL": (PIP, {}, {}, {"PIP_INDEX_URL": index}),
        "~/.netrc": (
            f"{PIP} -i http://{registry}/simple",
            {".netrc": f"machine 127.0.0.1 login ann password {PASSWORD}"},
            {},
            {},
        ),
    }[place]
    write(user_home, in_home)
    write(workspace, in_workspace | {"package.json": "{}"})
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    asked = []
    with deskhand.Toolbox(workspace, approve=lambda question: asked.append(question) or True) as box:
        shows = "cat ~/.n* .n* ~/.config/pip/*; env"
        result = run(box, f"{command} && ({shows})", network=True, timeout_ms=150_000)
        assert result["exit_code"] == 0, result
        assert PASSWORD not in str(result)
        assert PASSWORD[::-1] not in run(box, f"({shows}) | rev")["output"]
    assert [*workspace.glob("libs/sample.py"), *workspace.glob("node_modules/library/index.js")]
    [question] = asked
    assert ("~/.npmrc" if place == "a script" else place).removeprefix("~") in " ".join(question.reasons)


@pytest.mark.full
def test_with_nobody_to_ask_an_install_gets_no_login_until_a_rule_allows_it(
    box, workspace, user_home, home, registry
):
    write(user_home, {".pip/pip.conf": f"[global]\nindex-url = http://ann:{PASSWORD}@{registry}/simple\n"})
    write_rules(home, {"action": "allow", "command": "python3 -m pip", "only": "network"})
    result = run(box, PIP, network=True, timeout_ms=150_000)
    assert (result["exit_code"], registry in result["output"]) == (1, True)
    assert "--only secret" in notes(result)
    with deskhand.Toolbox(workspace, approve=lambda _: Answer("always")) as asked:
        assert run(asked, f"{PIP} --help", network=True)["exit_code"] == 0
        assert run(asked, PIP, network=True, timeout_ms=150_000)["exit_code"] == 0
    assert run(box, PIP, network=True, timeout_ms=150_000)["exit_code"] == 0
    assert PASSWORD[::-1] not in run(box, "cat ~/.pip/* | rev")["output"]


@pytest.mark.parametrize("place", [".git/config", ".git-credentials"])
def test_git_fetches_with_a_saved_password_after_one_approval(
    repository, user_home, tmp_path, registry, place
):
    shell(
        f"git clone -q --bare . {tmp_path}/served/a.git && git -C {tmp_path}/served/a.git update-server-info",
        repository,
    )
    login = f"http://ann:{PASSWORD}@{registry}"
    shell(
        f"git remote add origin {login if place == '.git/config' else f'http://{registry}'}/a.git", repository
    )
    if place == ".git-credentials":
        write(user_home, {place: f"{login}\n"})
        shell("git config --global credential.helper store", repository)
    asked = []
    with deskhand.Toolbox(repository, approve=lambda question: asked.append(question) or True) as box:
        result = run(box, "git fetch -q && git branch -r && git remote -v", network=True)
    assert (result["exit_code"], "origin/" in result["output"], len(asked)) == (0, True, 1), result
    assert PASSWORD not in str(result)


def test_a_denied_login_is_not_lent(trusting_box, user_home, home):
    write(user_home, {".npmrc": SETTINGS[".npmrc"]})
    write_rules(home, {"action": "deny", "path": "~/.npmrc"})
    assert PASSWORD[::-1] not in run(trusting_box, "echo npm; cat ~/.np* | rev", network=True)["output"]


def test_a_secret_in_a_variable_of_an_ordinary_name_is_not_passed_on(box, monkeypatch):
    variables = {
        "DATABASE_URL": f"postgres://ann:{PASSWORD}@db:5432/shop",
        "CACHE": f"redis://:{PASSWORD}@cache",
        "QUEUE": f"amqp://ann:{PASSWORD}/a+b=@queue/jobs",
        "SOCKET": f"postgres://ann:{PASSWORD}@/shop?host=/run",
        "DSN": f"ann:{PASSWORD}@tcp(db:3306)/shop",
        "ORACLE": f"jdbc:oracle:thin:ann/{PASSWORD}@db:1521:shop",
        "PAGE": "https://example.com:8080/people/@ann",
        "CONNECTION": f"Server=db;Password={PASSWORD};Port=1",
        "npm_config__authToken": PASSWORD,
        "DEPLOY": "ghp_" + "a1" * 18,
        "HOMEPAGE": "ssh://git@example.com:22/a@b",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    seen = run(box, "env | rev", max_output_lines=1000)["output"][::-1]
    assert PASSWORD not in seen + str(box.invoke("get_environment", {}))
    assert "ghp_" not in seen
    assert "DATABASE_URL=postgres://db:5432/shop" in seen
    assert "PAGE=https://example.com:8080/people/@ann" in seen
    assert "HOMEPAGE=ssh://git@example.com:22/a@b" in seen


def test_secrets_under_less_usual_names_and_browsers_profiles_are_hidden(box, workspace, user_home, home):
    names = (
        ".env~",
        ".env-prod",
        "id_rsa.old",
        ".secrets",
        "kubeconfig",
        ".kube/config",
        ".docker/config.json",
    )
    write(workspace, dict.fromkeys(names, PASSWORD) | {".env-example": "A=shown", "config.json": "shown"})
    profiles = (".config/BraveSoftware/a", ".config/microsoft-edge/a", "snap/firefox/common/a")
    write(user_home, dict.fromkeys(profiles, PASSWORD) | {"notes": "shown"})
    write_rules(home, {"action": "allow", "path": "~", "only": "outside"})
    seen = run(box, "grep -rh . . ~ | rev")["output"][::-1]
    assert (PASSWORD in seen, seen.count("shown")) == (False, 3)


def test_a_job_does_not_show_a_secret_that_is_made_or_replaced_later(box, workspace):
    (workspace / "old.env").write_text("A=earlier\n")
    job = box.invoke("start_job", {"command": "read _; cat *.env; echo done", "wait_ms": 0})["job"]
    (workspace / "new.env").write_text("HOST=made-later\n")
    (workspace / "next").write_text("A=replaced-later\n")
    (workspace / "next").replace(workspace / "old.env")
    state = box.invoke("write_job", {"job": job, "text": "go", "wait_ms": 0})
    output = state["output"]
    while state["running"]:
        output += (state := box.invoke("read_job", {"job": job}))["output"]
    assert output == "[masked-key]\n[masked-key]\ndone\n"


def test_secrets_among_dependencies_are_not_shown_and_a_package_can_still_be_removed(box, workspace):
    write(workspace / "node_modules", {"a/package.json": "{}", "a/.env": "HOST=in-a-package\n"})
    write(workspace / "node_modules", {".env": "HOST=beside-them\n"})
    output = run(box, "grep -r '' node_modules")["output"]
    assert "a/package.json:{}" in output
    assert "HOST" not in output
    assert run(box, "rm -r node_modules/a")["exit_code"] == 0


def test_a_secret_that_is_a_link_or_has_one_is_not_shown(box, trusting_box, workspace):
    write(workspace, {"stages/live": "HOST=behind-a-link\n", "a.env": "HOST=with-two-names\n"})
    (workspace / ".env").symlink_to("stages/live")
    (workspace / "second").hardlink_to(workspace / "a.env")
    assert "HOST" not in run(box, "grep -R '' .")["output"]
    for tool, args in (("read_file", {"path": ".env"}), ("execute_command", {"command": "cat .env"})):
        with fails("DENIED", "secret"):
            box.invoke(tool, args)
        assert "behind-a-link" in str(trusting_box.invoke(tool, args))


def test_a_secret_in_a_package_cannot_be_reencoded(box, workspace):
    write(workspace / "node_modules", {"a/package.json": "{}", "a/.env": "HOST=in-a-package\n"})
    assert "in-a-package" not in run(box, "rev node_modules/a/.e*")["output"][::-1]


def test_a_run_can_clean_up_its_own_secret_but_not_the_users(box, workspace):
    for removal in ("rm -rf build && true", "rm -rf build/*", "make clean"):
        (workspace / "Makefile").write_text("clean:\n\trm -rf build\n")
        run(box, "mkdir -p build/a; e=env; echo A=1 > build/a/.$e")
        assert (workspace / "build/a/.env").exists()
        assert (run(box, removal)["exit_code"], (workspace / "build/a").exists()) == (0, False), removal
    write(workspace, {"build/.env": "A=2"})
    run(box, "rm -rf build")
    assert (workspace / "build/.env").read_text() == "A=2"


def test_terraforms_state_and_passwords_are_hidden_from_all_but_terraform(box, trusting_box, workspace):
    state = '{"value": "in-state"}'
    files = {"terraform.tfstate": state, "terraform.tfstate.backup": state, "a.tfvars": 'zone = "west"\n'}
    write(workspace / "infra", files | {"b.auto.tfvars": 'db_password = "in-vars"\n'})
    output = run(box, "grep -r '' infra; echo terraform plan")["output"]
    assert ("west" in output, "in-state" in output, "in-vars" in output) == (True, False, False)
    command = "terraform() { cat infra/*; }; terraform -chdir=infra plan"
    with fails("DENIED", "secret"):
        run(box, command)
    output = run(trusting_box, command)["output"]
    assert (output.count("in-state"), "in-vars" in output) == (2, True)
