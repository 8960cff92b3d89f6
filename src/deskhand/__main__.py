"""Starts the `deskhand` command."""

import sys


def main() -> None:
    """Run the command line. A `ui` command goes to the resident process if one can serve it."""
    if sys.argv[1:2] == ["ui"]:
        from deskhand.cli.resident.client import forward

        if (status := forward(sys.argv[1:])) is not None:
            sys.exit(status)

    import signal

    from deskhand.cli.main import run

    # Ending like Ctrl+C leaves the record whole and ends what was started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
