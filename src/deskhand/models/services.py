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
    Service(
        "deepseek",
        "DeepSeek",
        "openai",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "api-docs.deepseek.com/guides/thinking_mode",
    ),
    Service(
        "qwen",
        "Qwen (Alibaba Cloud, international)",
        "openai",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        "help.aliyun.com/en/model-studio/deep-thinking",
    ),
    Service(
        "qwen-cn",
        "Qwen (Alibaba Cloud, China)",
        "openai",
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        "help.aliyun.com/en/model-studio/deep-thinking",
    ),
    Service(
        "kimi",
        "Kimi (Moonshot, international)",
        "openai",
        "https://api.moonshot.ai/v1",
        "MOONSHOT_API_KEY",
        "pydantic/pydantic-ai, providers/moonshotai.py",
    ),
    Service(
        "kimi-cn",
        "Kimi (Moonshot, China)",
        "openai",
        "https://api.moonshot.cn/v1",
        "MOONSHOT_API_KEY",
        "earendil-works/pi, packages/ai",
    ),
    Service(
        "glm",
        "GLM (Z.ai, international)",
        "openai",
        "https://api.z.ai/api/paas/v4",
        "ZAI_API_KEY",
        "the zai-sdk package",
    ),
    Service(
        "glm-cn",
        "GLM (Zhipu BigModel, China)",
        "openai",
        "https://open.bigmodel.cn/api/paas/v4",
        "ZAI_API_KEY",
        "the zai-sdk package",
    ),
    Service(
        "openrouter",
        "OpenRouter",
        "openai",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "earendil-works/pi, packages/ai",
    ),
    Service(
        "gemini",
        "Gemini (Google)",
        "openai",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "ai.google.dev/gemini-api/docs/openai",
    ),
    Service(
        "azure",
        "Azure OpenAI",
        "openai",
        "https://{resource}.openai.azure.com/openai/v1",
        "AZURE_OPENAI_API_KEY",
        "the openai SDK, lib/azure.py",
        ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
    ),
    Service(
        "groq",
        "Groq",
        "openai",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "earendil-works/pi, packages/ai",
    ),
    Service(
        "xai", "Grok (xAI)", "openai", "https://api.x.ai/v1", "XAI_API_KEY", "earendil-works/pi, packages/ai"
    ),
    Service(
        "mistral",
        "Mistral",
        "openai",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "earendil-works/pi, packages/ai",
    ),
    Service(
        "lmstudio",
        "LM Studio",
        "openai",
        "http://127.0.0.1:1234/v1",
        None,
        "lmstudio.ai/docs/developer/openai-compat",
    ),
    Service(
        "vllm", "vLLM", "openai", "http://127.0.0.1:8000/v1", None, "docs.vllm.ai, OpenAI-Compatible Server"
    ),
    Service(
        "llama.cpp",
        "llama.cpp",
        "openai",
        "http://127.0.0.1:8080/v1",
        None,
        "ggml-org/llama.cpp, tools/server/README.md",
    ),
)


def service_at(url: str) -> Service:
    """Return the service at an address, or `OTHER_SERVICE`."""
    return next((service for service in SERVICES if service.is_at(url)), OTHER_SERVICE)
