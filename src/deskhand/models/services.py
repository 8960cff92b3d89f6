"""Lists the services that host models: where each is, and how it differs from the API that it copies.

A gateway hides which service is behind it. So a `Dialect` only says what to try first, and the adapters
correct it when a server refuses a request. The wordings at the end are looked for in every server's replies.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

from deskhand.i18n import msg

LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")  # of the `reasoning` setting


@dataclass(frozen=True)
class Dialect:
    """Describes how a service's Chat Completions API differs from OpenAI's first one."""

    # The field that turns thinking on and off, where `reasoning_effort` does not.
    switch: Literal["thinking", "enable_thinking", "reasoning", "chat_template_kwargs"] | None = None
    efforts: tuple[str, ...] = LEVELS  # the values of `reasoning_effort` that it takes
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    needs_reasoning_content: bool = False  # on every assistant message, whichever model wrote it
    needs_signed_calls: bool = False
    model_prefixes: tuple[str, ...] = ()  # how its own models' names begin, which a gateway keeps


# The openai SDK: reasoning models refuse `max_tokens`.
_OPENAI = Dialect(limit_field="max_completion_tokens")
# pydantic/pydantic-ai, providers/deepseek.py; MoonshotAI/kimi-cli#2141
_DEEPSEEK = Dialect(
    "thinking", ("low", "high", "max"), needs_reasoning_content=True, model_prefixes=("deepseek-",)
)
# help.aliyun.com/en/model-studio/deep-thinking. Each model has its own levels.
_QWEN = Dialect("enable_thinking", LEVELS[1:], model_prefixes=("qwen",))
# pydantic/pydantic-ai, providers/moonshotai.py; charmbracelet/crush#2696
_KIMI = Dialect("thinking", ("low", "high", "max"), needs_reasoning_content=True, model_prefixes=("kimi-",))
# pydantic/pydantic-ai, profiles/zai.py
_GLM = Dialect("thinking", ("low", "high", "max"), model_prefixes=("glm-",))
# earendil-works/pi, openai-completions.ts: the level goes inside `reasoning`.
_OPENROUTER = Dialect("reasoning", ())
# langgenius/dify#29187, and the placeholder in BerriAI/litellm, prompt_templates/factory.py
_GEMINI = Dialect(efforts=LEVELS[:5], needs_signed_calls=True, model_prefixes=("gemini-", "models/gemini-"))
# earendil-works/pi, its tables of models
_GROQ = Dialect(efforts=("none", "low", "medium", "high"))
_XAI = Dialect(efforts=("none", "low", "medium", "high", "xhigh"))
# earendil-works/pi, openai-completions.ts: the model's chat template holds the switch.
_OWN_SERVER = Dialect("chat_template_kwargs")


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
    dialect: Dialect = Dialect()

    def is_at(self, url: str) -> bool:
        """Tell whether an address is this service's."""
        address = urlsplit(url)
        host = f".{address.hostname}"
        if any(host.endswith(f".{other}") for other in self.other_hosts):
            return True
        return address.netloc.rpartition("@")[2].lower() == urlsplit(self.base_url).netloc


OTHER_SERVICE = Service("other", msg("Another server"), "openai", "", None, "")
AZURE = Service(
    "azure",
    "Azure OpenAI",
    "openai",
    "https://{resource}.openai.azure.com/openai/v1",
    "AZURE_OPENAI_API_KEY",
    "the openai SDK, lib/azure.py",
    ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
    dialect=_OPENAI,
)
AZURE_KEY_HEADER = "api-key"

SERVICES = (
    Service(
        "openai",
        "OpenAI",
        "openai",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "the openai SDK",
        dialect=_OPENAI,
    ),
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
        "pydantic/pydantic-ai, providers/deepseek.py",
        dialect=_DEEPSEEK,
    ),
    Service(
        "qwen",
        msg("Qwen (Alibaba Cloud, international)"),
        "openai",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        "help.aliyun.com/en/model-studio/deep-thinking",
        dialect=_QWEN,
    ),
    Service(
        "qwen-cn",
        msg("Qwen (Alibaba Cloud, China)"),
        "openai",
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        "help.aliyun.com/en/model-studio/deep-thinking",
        dialect=_QWEN,
    ),
    Service(
        "kimi",
        msg("Kimi (Moonshot, international)"),
        "openai",
        "https://api.moonshot.ai/v1",
        "MOONSHOT_API_KEY",
        "pydantic/pydantic-ai, providers/moonshotai.py",
        dialect=_KIMI,
    ),
    Service(
        "kimi-cn",
        msg("Kimi (Moonshot, China)"),
        "openai",
        "https://api.moonshot.cn/v1",
        "MOONSHOT_API_KEY",
        "earendil-works/pi, packages/ai",
        dialect=_KIMI,
    ),
    Service(
        "glm",
        msg("GLM (Z.ai, international)"),
        "openai",
        "https://api.z.ai/api/paas/v4",
        "ZAI_API_KEY",
        "the zai-sdk package",
        dialect=_GLM,
    ),
    Service(
        "glm-cn",
        msg("GLM (Zhipu BigModel, China)"),
        "openai",
        "https://open.bigmodel.cn/api/paas/v4",
        "ZAI_API_KEY",
        "the zai-sdk package",
        dialect=_GLM,
    ),
    Service(
        "openrouter",
        "OpenRouter",
        "openai",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "earendil-works/pi, packages/ai",
        dialect=_OPENROUTER,
    ),
    Service(
        "gemini",
        "Gemini (Google)",
        "openai",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "the address that public clients use; earendil-works/pi for the key",
        dialect=_GEMINI,
    ),
    AZURE,
    Service(
        "groq",
        "Groq",
        "openai",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "earendil-works/pi, packages/ai",
        dialect=_GROQ,
    ),
    Service(
        "xai",
        "Grok (xAI)",
        "openai",
        "https://api.x.ai/v1",
        "XAI_API_KEY",
        "earendil-works/pi, packages/ai",
        dialect=_XAI,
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
        "lmstudio.ai/docs/api/openai-api",
    ),
    Service(
        "vllm",
        "vLLM",
        "openai",
        "http://127.0.0.1:8000/v1",
        None,
        "pydantic/pydantic-ai, providers/vllm.py",
        dialect=_OWN_SERVER,
    ),
    Service(
        "llama.cpp",
        "llama.cpp",
        "openai",
        "http://127.0.0.1:8080/v1",
        None,
        "llama-server --help",
        dialect=_OWN_SERVER,
    ),
)

# How servers say that a request is larger than the context window. The sources are earendil-works/pi,
# overflow.ts, and BerriAI/litellm, exception_mapping_utils.py.
OVERFLOW_WORDINGS = (
    r"context.?(?:length|size|window|limit)|maximum context",  # OpenAI, DeepSeek, vLLM, llama.cpp and most
    r"(?:prompt|input|conversation|messages?) (?:is |are )?too long",  # Anthropic, Bedrock, Z.ai
    r"prompt exceeds max|prompt ?超长|上下文(?:长度|窗口)",  # BigModel
    r"range of input length",  # DashScope
    r"exceed\w* (?:the )?(?:model|max message)(?:'s)? token",  # Kimi
    r"maximum (?:allowed )?(?:prompt|input|model) length",  # xAI, OpenRouter, vLLM
    r"(?:input|prompt) (?:token count|tokens?|length)\b.{0,40}\bexceed",  # Gemini, Copilot, OpenAI
    r"reduce the length of the messages",  # Groq
    r"current length is \d+ while limit",  # Cerebras
    r"`inputs` tokens \+ `max_new_tokens`",  # Hugging Face
    r"\brequest_too_large\b|body exceeds \d+ bytes",  # Anthropic and gateways, which count bytes
    r"too many (?:input )?tokens|token limit exceeded",
    r"no user query found",  # Qwen's chat template, after a server has cut the task off the prompt
)
# How they name the window's size there. `#` stands for the number.
WINDOW_WORDINGS = (
    r"context (?:length|size|window)(?: is| of)?(?: only)? \(?#",
    r"maximum (?:allowed )?(?:prompt|input|model) length (?:is|of) #",
    r"\b(?:n_ctx|num_ctx)\W+#",
    r"> # maximum|context limit: \d+ \+ \d+ > #",
    r"#[- ]token (?:context )?window|# maximum context",
    r"input length should be \[\d+, ?#",
    r"(?:token limit:?|limit (?:is|of)|tokens allowed|must be <=) \(?#",
)
# How they say "slow down", which some do with another status than 429 and in the words of an overflow.
RATE_LIMIT_WORDINGS = (
    r"(?<![a-z])rate.?limit|too many requests|throttl|please wait",
    r"(?<![a-z])per.?(?:min|hour|day)|\b[TR]P[MD]\b",
)
QUOTA_WORDINGS = (
    r"insufficient_quota|credit balance",  # OpenAI, Anthropic
    r"insufficient balance|余额不足|exceeded_current_quota|arrearage",  # DeepSeek, GLM, Kimi, DashScope
)
BAD_KEY_WORDINGS = (r"api key not valid|pass a valid api key|incorrect api key",)  # Gemini and xAI, with 400
# The model wrote something that the server could not read, and may do better the next time.
ASK_AGAIN_WORDINGS = (r"tool_use_failed|output_parse_failed",)  # Groq: huggingface/smolagents#1119

# The status that an error's `type` or `code` stands for inside a stream. The first pattern that is found
# decides. The sources are the error types of the openai and anthropic SDKs.
ERROR_STATUSES = {
    401: r"^authentication_error|^invalid_api_key",
    402: r"^billing_error",
    403: r"^permission_error",
    404: r"^not_found_error|^model_not_found",
    413: r"^request_too_large",
    429: r"^rate_limit",
    500: r"^server_error|^overloaded",
    400: r"^invalid_|policy|image|mismatch|content_filter|data_inspection_failed",
}

# What a `finish_reason` means. The first pattern that is found decides, and any other reason is an error.
# The sources are BerriAI/litellm, core_helpers.py, and pydantic/pydantic-ai, models/zai.py.
Ending = Literal["whole", "cut off", "overflow", "withheld", "failed"]
FINISH_REASONS: dict[Ending, str] = {
    "whole": r"^(?:stop(?:ped|_sequence|_word)?|end(?:_turn|_of_turn)?|eo[st](?:_token)?|complete[d]?"
    r"|finish(?:ed)?|done|normal|success|(?:tool|function)[_-]?(?:calls?|use))$",
    "cut off": r"^(?:(?:model_|max_)?length|max_(?:output_|completion_|new_)?tokens)$",
    "overflow": r"context",
    "failed": r"malformed|unexpected_tool_call|insufficient_system_resource|error$|abort|time.?out|overload",
    "withheld": r"filter|sensitive|safety|recitation|prohibited|blocklist|spii|guardrail|refusal|toxic",
}


def service_at(url: str) -> Service:
    """Return the service at an address, or `OTHER_SERVICE`."""
    return next((service for service in SERVICES if service.is_at(url)), OTHER_SERVICE)


def ending_of(finish_reason: str) -> Ending | None:
    """Return what a `finish_reason` means, or None for one that is not known."""
    return next((it for it, words in FINISH_REASONS.items() if re.search(words, finish_reason, re.I)), None)


def dialect_of(service: Service, model: str) -> Dialect:
    """Return the dialect to try first. Unless the address is a vendor's own, the model's name decides."""
    named = (it.dialect for it in SERVICES if model.lower().startswith(it.dialect.model_prefixes))
    vendor = next(named, None)
    if service.key_variable or not vendor:
        return service.dialect
    if service.dialect.switch:
        return replace(vendor, switch=service.dialect.switch, efforts=LEVELS)
    # The server may run the vendor's open weights itself, and then it only knows `reasoning_effort`.
    return replace(vendor, efforts=LEVELS)
