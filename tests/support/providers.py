"""Replies in each provider's own protocol, for the loopback server to play to LiteLLM."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.server import Reply, completion

REFUSAL, THOUGHT, SIGNATURE = "I can't help.", "The balance comes first.", "c2lnbmVk"
_CALL = {"id": "call_1", "type": "function", "function": {"name": "balance", "arguments": "{}"}}
_KEY = {"api_key": "dummy"}


@dataclass
class Provider:
    settings: dict
    replies: dict[str, Reply]
    """By name: success, refusal, filter, truncation, tool, rate limit, no credit, bad key."""
    thoughts: Callable[[dict], object]
    """Finds the reasoning in the request that follows the tool's result."""
    expected_thoughts: object
    wait: float | None = None
    """What its rate limit asks for."""

    def at(self, server, **settings):
        return self.settings | {"api_base": server.url} | settings


def _openai_error(status, code, message, headers=None):
    error = {"message": message, "type": code, "param": None, "code": code}
    return Reply({"error": error}, status, headers or {})


def _openai_replies(**thoughts):
    quota = "You exceeded your current quota, please check your plan and billing details."
    return {
        "success": completion("yes"),
        "refusal": completion(None, refusal=REFUSAL),
        "filter": completion(None, "content_filter"),
        "truncation": completion("ye", "length"),
        "tool": completion(None, "tool_calls", tool_calls=[_CALL], **thoughts),
        "rate limit": _openai_error(
            429, "rate_limit_exceeded", "Rate limit reached.", {"retry-after-ms": "50"}
        ),
        "no credit": _openai_error(429, "insufficient_quota", quota),
        "bad key": _openai_error(401, "invalid_api_key", "Incorrect API key provided."),
    }


def _openai_thoughts(body):
    return {name: part for name, part in body["messages"][-2].items() if "reasoning" in name}


def _anthropic(stop_reason, *content):
    body = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in"}
    usage = {"input_tokens": 10, "output_tokens": 5}
    blocks = [{"type": "text", "text": c} if isinstance(c, str) else c for c in content]
    return Reply(body | {"content": blocks, "stop_reason": stop_reason, "usage": usage})


def _anthropic_error(status, kind, message, headers=None):
    return Reply(
        {"type": "error", "error": {"type": kind, "message": message}}, status, headers or {}
    )


def _gemini(finish_reason, *parts):
    content = {"role": "model", "parts": [{"text": p} if isinstance(p, str) else p for p in parts]}
    candidate = {"finishReason": finish_reason, "index": 0} | (
        {"content": content} if parts else {}
    )
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return Reply({"candidates": [candidate], "usageMetadata": usage})


def _gemini_error(code, status, message, *details):
    error = {"code": code, "message": message, "status": status, "details": details}
    return Reply(json.dumps({"error": error}, indent=2).encode(), code)


def _gemini_quota(quota_id):
    return _gemini_error(
        429,
        "RESOURCE_EXHAUSTED",
        "You exceeded your current quota, please check your plan and billing details.",
        {"violations": [{"quotaId": quota_id}]},
        {"retryDelay": "0.05s"},
    )


def _bedrock(stop_reason, *content):
    blocks = [{"text": c} if isinstance(c, str) else c for c in content]
    usage = {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}
    output = {"message": {"role": "assistant", "content": blocks}}
    return Reply({"output": output, "stopReason": stop_reason, "usage": usage})


def _bedrock_error(status, kind, message):
    return Reply({"message": message}, status, {"x-amzn-ErrorType": kind})


_THINKING = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
_REASONING = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SIGNATURE}}}
_DETAILS = [{"type": "reasoning.encrypted", "data": SIGNATURE, "index": 0}]
_AWS = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
_LOW_CREDIT = "Your credit balance is too low to access the Anthropic API."

PROVIDERS = {
    "openai": Provider({"model": "openai/m"} | _KEY, _openai_replies(), _openai_thoughts, {}, 0.05),
    "azure": Provider(
        {"model": "azure/deployment", "params": {"api_version": "2024-10-21"}} | _KEY,
        _openai_replies(reasoning=THOUGHT),
        _openai_thoughts,
        {"reasoning": THOUGHT},
        0.05,
    ),
    "proxy": Provider(
        {"model": "litellm_proxy/m"} | _KEY,
        _openai_replies(reasoning_content=THOUGHT)
        | {"no credit": _openai_error(400, "budget_exceeded", "Budget has been exceeded!")},
        _openai_thoughts,
        {"reasoning_content": THOUGHT},
        0.05,
    ),
    "deepseek": Provider(
        {"model": "deepseek/deepseek-reasoner"} | _KEY,
        _openai_replies(reasoning_content=THOUGHT)
        | {"no credit": _openai_error(402, "unknown_error", "Insufficient Balance")},
        _openai_thoughts,
        {"reasoning_content": THOUGHT},
        0.05,
    ),
    "openrouter": Provider(
        {"model": "openrouter/maker/m"} | _KEY,
        _openai_replies(reasoning=THOUGHT, reasoning_details=_DETAILS)
        | {"no credit": _openai_error(402, 402, "This request requires more credits.")},
        _openai_thoughts,
        {"reasoning_details": _DETAILS},
        0.05,
    ),
    "anthropic": Provider(
        {"model": "anthropic/claude-sonnet-4-5"} | _KEY,
        {
            "success": _anthropic("end_turn", "yes"),
            "refusal": _anthropic("end_turn", REFUSAL),
            "filter": _anthropic("refusal"),
            "truncation": _anthropic("max_tokens", "ye"),
            "tool": _anthropic(
                "tool_use",
                _THINKING,
                {"type": "tool_use", "id": "toolu_1", "name": "balance", "input": {}},
            ),
            "rate limit": _anthropic_error(
                429, "rate_limit_error", "Slow.", {"retry-after": "0.05"}
            ),
            "no credit": _anthropic_error(400, "invalid_request_error", _LOW_CREDIT),
            "bad key": _anthropic_error(401, "authentication_error", "invalid x-api-key"),
        },
        lambda body: body["messages"][-2]["content"][0],
        _THINKING,
        0.05,
    ),
    "gemini": Provider(
        {"model": "gemini/gemini-2.5-flash"} | _KEY,
        {
            "success": _gemini("STOP", "yes"),
            "refusal": _gemini("STOP", REFUSAL),
            "filter": _gemini("SAFETY"),
            "truncation": _gemini("MAX_TOKENS", "ye"),
            "tool": _gemini(
                "STOP",
                {"text": THOUGHT, "thought": True},
                {"functionCall": {"name": "balance", "args": {}}, "thoughtSignature": SIGNATURE},
            ),
            "rate limit": _gemini_quota("GenerateRequestsPerMinutePerProjectPerModel"),
            "no credit": _gemini_quota("GenerateRequestsPerDayPerProjectPerModel"),
            "bad key": _gemini_error(
                400, "INVALID_ARGUMENT", "API key not valid.", {"reason": "API_KEY_INVALID"}
            ),
        },
        lambda body: body["contents"][-2]["parts"][-1]["thoughtSignature"],
        SIGNATURE,
        0.05,
    ),
    "bedrock": Provider(
        {
            "model": "bedrock/converse/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "params": _AWS | {"aws_region_name": "us-east-1"},
        },
        {
            "success": _bedrock("end_turn", "yes"),
            "refusal": _bedrock("end_turn", REFUSAL),
            "filter": _bedrock("content_filtered"),
            "truncation": _bedrock("max_tokens", "ye"),
            "tool": _bedrock(
                "tool_use",
                _REASONING,
                {"toolUse": {"toolUseId": "tool_1", "name": "balance", "input": {}}},
            ),
            "rate limit": _bedrock_error(429, "ThrottlingException", "Too many requests."),
            "no credit": _bedrock_error(
                403,
                "AccessDeniedException",
                "Model access is denied due to INVALID_PAYMENT_INSTRUMENT.",
            ),
            "bad key": _bedrock_error(
                403,
                "UnrecognizedClientException",
                "The security token included in the request is invalid.",
            ),
        },
        lambda body: body["messages"][-2]["content"][0],
        _REASONING,
    ),
}
