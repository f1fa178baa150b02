"""Who serves a model, as far as that can be told without the seconds that LiteLLM takes to load."""

import os
import re
from collections.abc import Mapping
from typing import Any

_OF_BARE_NAMES = {
    "openai": r"(ft:|chat)?gpt|o\d|text-embedding-(3|ada)",
    "anthropic": "claude",
    "vertex_ai": "gemini",
    "cohere": "command",
    "bedrock": r"[a-z]+\.[a-z]",
}
_AWS = {
    "aws_region_name": "AWS_REGION_NAME AWS_REGION AWS_DEFAULT_REGION",
    "aws_bedrock_runtime_endpoint": "AWS_BEDROCK_RUNTIME_ENDPOINT",
}
# By provider, and then by the setting that overrides them.
_VARIABLES = {
    "openai": {"api_base": "OPENAI_BASE_URL OPENAI_API_BASE"},
    "anthropic": {"api_base": "ANTHROPIC_API_BASE ANTHROPIC_BASE_URL"},
    "azure": {"api_version": "AZURE_API_VERSION"},
    "azure_ai": {"api_version": "AZURE_AI_API_VERSION"},
    "bedrock": _AWS,
    "sagemaker": _AWS,
    "cloudflare": {"api_base": "CLOUDFLARE_ACCOUNT_ID"},
    "databricks": {"api_base": "DATABRICKS_HOST"},
    "fireworks_ai": {"api_base": "FIREWORKS_API_BASE"},
    "huggingface": {"api_base": "HF_API_BASE"},
    "mistral": {"api_base": "MISTRAL_AZURE_API_BASE"},
    "snowflake": {"api_base": "SNOWFLAKE_ACCOUNT_ID"},
    "vertex_ai": {
        "api_base": "VERTEXAI_API_BASE VERTEX_API_BASE",
        "vertex_project": "VERTEXAI_PROJECT VERTEX_PROJECT",
        "vertex_location": "VERTEXAI_LOCATION VERTEX_LOCATION",
    },
    "watsonx": {"api_base": "WATSONX_URL WX_URL WML_URL", "project_id": "WATSONX_PROJECT_ID"},
}


def provider_name(model: str, params: Mapping[str, Any]) -> str:
    """A name with no prefix, and of no family that we know, is taken as a provider of its own."""
    known = (name for name, pattern in _OF_BARE_NAMES.items() if re.match(pattern, model))
    named = model.split("/")[0] if "/" in model else next(known, model)
    provider = str(params.get("custom_llm_provider") or named)
    return re.sub(r"^(text-completion-|aiohttp_)|_(chat|text|beta|converse)$", "", provider)


def routing_variables(provider: str, settings: Mapping[str, Any], base: str) -> dict[str, str]:
    """The environment variables that tell LiteLLM who answers, besides the address `base`."""
    overridden_by = _VARIABLES.get(provider, {})
    names = [f"{provider.upper()}_API_BASE"] * (not settings.get("api_base"))
    for setting, variables in overridden_by.items():
        names += [] if settings.get(setting) else variables.split()
    if os.getenv("USE_LITELLM_PROXY", "").lower() == "true":
        names += ["USE_LITELLM_PROXY", "LITELLM_PROXY_API_BASE"]
    return {name: value for name in names if (value := os.getenv(name)) and value != base}
