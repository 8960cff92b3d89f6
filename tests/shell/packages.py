import zipfile


def write_wheel(path):
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("sample.py", "print('from the wheel')\n")
        wheel.writestr("sample-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n")
        wheel.writestr("sample-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("sample-1.0.dist-info/RECORD", "")


def write_npm_package(folder):
    folder.mkdir()
    (folder / "package.json").write_text('{"name": "library", "version": "1.0.0"}')
    (folder / "index.js").write_text("module.exports = 'from the package'")
