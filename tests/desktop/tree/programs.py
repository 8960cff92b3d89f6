"""How the tests and the benchmark start large programs: with empty settings, and asking no questions."""

CHROMIUM_FLAGS = (
    "--no-sandbox",  # its own sandbox cannot start as root or in most containers
    "--no-first-run",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--password-store=basic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)

_QUIET_OFFICE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Misc">
<prop oor:name="ShowTipOfTheDay"><value>false</value></prop></item>
</oor:items>"""


def calc_words(profile, *files):
    (profile / "user").mkdir(parents=True)
    (profile / "user/registrymodifications.xcu").write_text(_QUIET_OFFICE)
    options = ("--calc", "--norestore", "--nologo", f"-env:UserInstallation={profile.as_uri()}")
    return ("env", "SAL_USE_VCLPLUGIN=gtk3", "soffice", *options, *files)
