"""The steps of the release workflow that can run here."""

import base64
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from fixtures.desktop import ROOT
from fixtures.machines import built, from_conda

pytestmark = [
    pytest.mark.full,
    pytest.mark.timeout(3600),  # the first run builds, and installs Wine
    pytest.mark.skipif(sys.platform != "linux", reason="these steps run on Linux"),
]


def run(*words, **options):
    subprocess.run(words, check=True, **options)


def test_actionlint_accepts_the_workflow():
    tools = from_conda("actionlint", "shellcheck") / "bin"
    run(tools / "actionlint", "-shellcheck", tools / "shellcheck", ROOT / ".github/workflows/ci.yml")
    run(tools / "shellcheck", ROOT / "scripts/build", ROOT / "packaging/sign", ROOT / "packaging/gather")


def test_files_are_signed_and_named_for_a_release_and_still_run(machine):
    system, dist, release = machine.system, machine.folder / "dist", machine.folder / "release"
    suffix = ".exe" * (system == "windows")
    built(system, "library")
    source = built(system, "deskhand")
    # The small file stands in for the full one, and one program for each folder.
    for name in ("deskhand", "deskhand-full"):
        (dist / f"{name}-{system}").mkdir(parents=True)
        shutil.copy(source / f"deskhand{suffix}", dist / f"{name}{suffix}")
        shutil.copy(source / f"deskhand-{system}/deskhand{suffix}", dist / f"{name}-{system}")
    for name in ("deskhand.h", *(("deskhand.dll", "deskhand.lib") if suffix else ("libdeskhand.so",))):
        shutil.copy(source / name, dist)

    certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=Test -addext extendedKeyUsage=codeSigning"
    run("openssl", *certify.split(), "-keyout", "key", "-out", "ca", cwd=dist)
    export = "pkcs12 -export -inkey key -in ca -out p12"
    run("openssl", *export.split(), "-passout", "pass:a b", cwd=dist)
    secrets = {
        "CERTIFICATE": base64.b64encode((dist / "p12").read_bytes()).decode(),
        "CERTIFICATE_PASSWORD": "a b",
    }
    run(ROOT / "packaging/sign", system, dist, env=os.environ | secrets)
    run(ROOT / "packaging/gather", system, "x86_64", dist, release)

    file = release / f"deskhand-{system}-x86_64{suffix}"
    if system == "windows":
        run("osslsigncode", "verify", "-CAfile", dist / "ca", "-in", file)
        with zipfile.ZipFile(release / "libdeskhand-windows-x86_64.zip") as archive:
            assert archive.namelist() == ["deskhand.h", "deskhand.dll", "deskhand.lib"]
    else:
        signature = ("-inform", "DER", "-in", f"{file}.p7s", "-content", file, "-out", os.devnull)
        run("openssl", "cms", "-verify", "-binary", "-purpose", "any", "-CAfile", dist / "ca", *signature)
        with tarfile.open(release / "deskhand-linux-x86_64-folder.tar.gz") as archive:
            assert archive.getmember("deskhand-linux/deskhand").mode & 0o100
    assert machine.run(file, "--version").stdout.startswith("deskhand ")
