"""Other people's MCP clients and servers, pinned, and installed on first use."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

CACHE = Path.home() / ".cache" / "deskhand-tests" / "mcp"
NPM_VERSIONS = {
    "@modelcontextprotocol/client": "2.6.0",
    "@modelcontextprotocol/conformance": "0.1.16",
    "@modelcontextprotocol/sdk": "1.32.3",
    "@modelcontextprotocol/server-everything": "2026.8.31",
    "@modelcontextprotocol/server-filesystem": "2026.8.31",
    "koffi": "3.3.4",
}


def npm_package(name):
    """The folder whose node_modules holds the package."""
    spec = f"{name}@{NPM_VERSIONS[name]}"
    flags = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts"]
    return _installed(spec, lambda folder: [["npm", "install", "--prefix", folder, *flags, spec]])


def npm_program(package, program):
    return str(npm_package(package) / "node_modules" / ".bin" / program)


def node_22():
    version = subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    if int(version.partition(".")[0]) >= 22:
        return "node"
    assert shutil.which("micromamba"), "this test needs Node 22, or micromamba to install it with"
    create = ["micromamba", "create", "--yes", "--channel", "conda-forge", "nodejs=22", "--prefix"]
    return str(_installed("nodejs-22", lambda folder: [[*create, folder]]) / "bin" / "node")


def _installed(name, commands):
    folder = CACHE / name.replace("/", "+")
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            for command in commands(folder):
                done = subprocess.run(list(map(os.fspath, command)), capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr
            (folder / "installed").touch()
    return folder
