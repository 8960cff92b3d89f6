"""Lists the services that host models: where each is, and how it differs from the API that it copies."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Service:
    """Describes one host of models."""

    name: str  # what set-up takes, in lower case
    title: str
    provider: str  # the API that it speaks, as in `PROVIDER:NAME`
    base_url: str  # `{resource}` stands for a part that each user has their own of
    key_variable: str | None  # the variable in which its own guide keeps the key
    source: str  # where these facts come from
    other_hosts: tuple[str, ...] = ()  # it also answers at these hosts, and at those under them

    def is_at(self, url: str) -> bool:
        """Tell whether an address is this service's."""
        address = urlsplit(url)
        host = f".{address.hostname}"
        if any(host.endswith(f".{other}") for other in self.other_hosts):
            return True
        return address.netloc.rpartition("@")[2].lower() == urlsplit(self.base_url).netloc


OTHER_SERVICE = Service("other", "Another server", "openai", "", None, "")

SERVICES = (
    Service("openai", "OpenAI", "openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "the openai SDK"),
    Service(
        "anthropic",
        "Anthropic",
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        "the anthropic SDK",
    ),
    Service("ollama", "Ollama", "ollama", "http://127.0.0.1:11434", None, "ollama/ollama, docs/api.md"),
)


def service_at(url: str) -> Service:
    """Return the service at an address, or `OTHER_SERVICE`."""
    return next((service for service in SERVICES if service.is_at(url)), OTHER_SERVICE)
