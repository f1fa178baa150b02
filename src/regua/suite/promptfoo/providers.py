"""A promptfoo provider, as the settings of a LiteLLM model."""

import re
from dataclasses import dataclass
from typing import Any

from regua.common import secrets
from regua.common.values import map_strings
from regua.suite.promptfoo.config import Config, UnsupportedError, listed

_PREFIXES = {
    "openai:chat:": "openai/",
    "openai:responses:": "openai/responses/",
    "openai:completion:": "text-completion-openai/",
    "openai:embedding:": "openai/",
    "openai:embeddings:": "openai/",
    "anthropic:messages:": "anthropic/",
    **{
        f"{host}:{kind}:": "azure/"
        for host in ("azure", "azureopenai")
        for kind in ("chat", "embedding", "embeddings")
    },
    "bedrock:converse:": "bedrock/converse/",
    "bedrock:completion:": "bedrock/",
    "bedrock:embedding:": "bedrock/",
    "bedrock:embeddings:": "bedrock/",
    "google:embedding:": "gemini/",
    "vertex:chat:": "vertex_ai/",
    "vertex:embedding:": "vertex_ai/",
    "ollama:chat:": "ollama_chat/",
    "ollama:completion:": "ollama/",
    "ollama:embeddings:": "ollama/",
    "litellm:chat:": "litellm_proxy/",
    **{
        f"{name}:": f"{name}/"
        for name in ("openai", "anthropic", "bedrock", "ollama", "openrouter")
    },
    **{f"{name}:": f"{name}/" for name in ("groq", "mistral", "deepseek", "xai")},
    "google:": "gemini/",
    "vertex:": "vertex_ai/",
    "litellm:": "litellm_proxy/",
}
_NOT_CHAT = re.compile(
    r"\w+:(assistant|image|realtime|moderation|agents?|kb|live|video|claude-\w+-sdk):"
)
_PARAMS = """temperature max_tokens max_completion_tokens top_p top_k stop seed presence_penalty
    frequency_penalty logit_bias response_format tools tool_choice functions function_call thinking
    reasoning_effort safety_settings num_ctx repeat_penalty api_version organization verbosity user
    dimensions"""
_RENAMED = {name: name for name in _PARAMS.split()} | {
    **dict.fromkeys(
        ["max_output_tokens", "num_predict", "max_gen_len", "max_new_tokens"], "max_tokens"
    ),
    "stop_sequences": "stop",
    "headers": "extra_headers",
    "project_id": "vertex_project",
    **{name: f"aws_{name}" for name in ("access_key_id", "secret_access_key", "session_token")},
}
_NESTED = ("generationConfig", "inferenceConfig", "textGenerationConfig")
_ENVIRONMENT = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")


@dataclass(frozen=True)
class Provider:
    label: str
    settings: dict[str, Any] | None
    """None for echo."""


def provider_entries(config: Config) -> list[Any]:
    entries = listed(config.data.get("providers", config.data.get("targets")))
    files = (isinstance(e, str) and e.endswith((".yaml", ".yml", ".json")) for e in entries)
    loaded = (
        listed(config.loaded(e)) if is_file else [e]
        for e, is_file in zip(entries, files, strict=True)
    )
    return [entry for group in loaded for entry in group]


def read_provider(config: Config, entry: Any, extra: dict[str, Any] | None = None) -> Provider:
    """`extra` is a prompt's own config."""
    block = entry if isinstance(entry, dict) else {"id": entry}
    if "id" not in block and len(block) == 1:  # {openai:gpt-4o: {config: …}}
        [(name, inner)] = block.items()
        block = (inner or {}) | {
            "id": name,
            "label": (inner or {}).get("label") or (inner or {}).get("id"),
        }
    name = _with_references(str(block.get("id")))
    if block.get("transform") or block.get("prompts"):
        raise UnsupportedError("it has a transform, or prompts of its own")
    if name == "echo":
        return Provider(block.get("label") or name, None)
    prefix = next((prefix for prefix in _PREFIXES if name.startswith(prefix)), None)
    if prefix is None or _NOT_CHAT.match(name):
        raise UnsupportedError(
            f"Regua has no {re.split('[:/]', name)[0]} provider like it; write a candidate"
        )
    model = name.removeprefix(prefix)
    settings: dict[str, Any] = {"model": _PREFIXES[prefix] + model}
    is_chat = prefix in ("openai:", "openai:chat:", "openrouter:") or prefix.endswith("ure:chat:")
    # promptfoo sends these unasked, except to reasoning models.
    params = (
        {"temperature": 0, "max_tokens": 1024}
        if is_chat and not re.match(r"o\d|gpt-5", model)
        else {}
    )
    own = (block.get("config") or {}) | (extra or {})
    for key in _NESTED:
        own = {k: v for k, v in own.items() if k != key} | (own.get(key) or {})
    variable = re.sub(r"\W", "_", settings["model"].split("/")[0]).upper()
    if base := (config.data.get("env") or {}).get(f"{variable}_BASE_URL"):
        own = {"apiBaseUrl": base} | own
    for key, value in own.items():
        value = map_strings(config.loaded(value), _with_references)
        if not _carry(config, settings, params, _snake(key), value, variable):
            config.cannot(config.place(entry), name, f"its setting {key} is left out")
    if block.get("delay"):
        settings["rpm"] = 60_000 / block["delay"]
    return Provider(block.get("label") or model, settings | ({"params": params} if params else {}))


def _carry(
    config: Config,
    settings: dict[str, Any],
    params: dict[str, Any],
    key: str,
    value: Any,
    variable: str,
) -> bool:
    if key in ("api_base_url", "api_host"):
        address = (
            str(value)
            if key == "api_base_url" or "://" in str(value)
            else f"https://{value}" + "/v1" * (variable == "OPENAI")
        )
        is_plain = secrets.public_url(address) == address
        settings["api_base"] = (
            address if is_plain else _reference(config, address, f"{variable}_API_BASE")
        )
    elif key == "api_key":
        settings["api_key"] = _reference(config, value, f"{variable}_API_KEY")
    elif key == "api_key_envar":
        settings["api_key"] = f"${{{value}}}"
    elif key == "region":
        params["aws_region_name" if variable == "BEDROCK" else "vertex_location"] = value
    elif key in ("cost", "input_cost", "output_cost"):
        sides = ("input", "output") if key == "cost" else (key.removesuffix("_cost"),)
        settings["price"] = settings.get("price", {"input": 0, "output": 0}) | dict.fromkeys(
            sides, value * 1e6
        )
    elif key == "passthrough":
        params["extra_body"] = _without_secrets(config, value)
    elif key in _RENAMED:
        params |= _without_secrets(config, {_RENAMED[key]: value})
    else:
        return False
    return True


def _without_secrets(config: Config, block: dict[str, Any]) -> dict[str, Any]:
    def kept(name: str, value: Any) -> Any:
        if isinstance(value, dict) and name.endswith("headers"):
            return _without_secrets(config, value)
        is_secret = isinstance(value, str) and secrets.is_secret(name)
        return _reference(config, value, re.sub(r"\W", "_", name).upper()) if is_secret else value

    return {name: kept(str(name), value) for name, value in block.items()}


def _reference(config: Config, secret: Any, variable: str) -> str:
    """Each distinct key gets a variable of its own, and is never written down."""
    if secrets.REFERENCE.search(text := str(secret)):
        return text
    known = config.secrets.setdefault(variable, {})
    number = known.setdefault(text, len(known) + 1)
    variable += f"_{number}" * (number > 1)
    config.notes[f"A key in the config was not copied. Export it as {variable}."] = None
    return f"${{{variable}}}"


def _with_references(text: str) -> str:
    return _ENVIRONMENT.sub(r"${\1}", text)


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
