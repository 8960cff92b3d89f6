"""Why a command asks, whatever it is."""

NETWORK = "it uses the network"
UNSANDBOXED = "it runs outside the sandbox"
NO_SANDBOX = "there is no sandbox here (see `deskhand doctor`)"
SANDBOX_CANNOT = "without bubblewrap, the sandbox cannot"  # a reason starts so, and goes on to say what
