from tests.shell.conftest import repository, user_home  # noqa: F401
