from tests.shell.conftest import no_bubblewrap, replace_bubblewrap, repository, user_home  # noqa: F401
