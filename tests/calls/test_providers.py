"""Each provider's replies, played from a loopback server through LiteLLM."""

import asyncio
import os

import pytest

from regua.calls.base import CallError, Chat, RateLimitError, RefusedError
from regua.calls.llm import load_litellm
from regua.common.replies import answer_text
from regua.kinds.candidates.model import ModelCandidate
from tests.support.providers import PROVIDERS, REFUSAL
from tests.support.server import completion

ASKED = [{"role": "user", "content": "What is left?"}]
SCHEMA = {
    "name": "balance",
    "description": "It",
    "parameters": {"type": "object", "properties": {}},
}
TOOLS = [{"type": "function", "function": SCHEMA}]
every_provider = pytest.mark.parametrize("provider", PROVIDERS.values(), ids=list(PROVIDERS))


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch):
    prefixes = ("AWS_", "ANTHROPIC_", "AZURE_", "GEMINI_", "GOOGLE_", "DEEPSEEK_", "LITELLM_PROXY")
    for name in os.environ:
        if name.startswith(prefixes) and name != "AWS_EC2_METADATA_DISABLED":
            monkeypatch.delenv(name)


def play(server, settings, *replies, request=ASKED):
    """Sends the request once for each reply, and gives each answer or error."""

    async def send_all():
        async with ModelCandidate.model_validate(settings).connect() as send:
            for reply in replies:
                server.reply = lambda _, reply=reply: reply
                try:
                    results.append(await send(request))
                except CallError as error:
                    results.append(error)

    results = []
    asyncio.run(send_all())
    return results


@every_provider
def test_answers(server, provider):
    kinds = ["success", "truncation", "filter", "refusal"]
    *answers, refusal = play(server, provider.at(server), *map(provider.replies.get, kinds))
    assert [(answer.output or None, answer.finish_reason) for answer in answers] == [
        ("yes", "stop"),
        ("ye", "length"),
        (None, "content_filter"),
    ]
    assert answer_text(refusal.output) == REFUSAL
    assert {(a.input_tokens, a.output_tokens) for a in [*answers, refusal]} == {(10, 5)}


@every_provider
def test_failures(server, provider):
    kinds = ["rate limit", "no credit", "bad key"]
    errors = play(server, provider.at(server), *map(provider.replies.get, kinds))
    limited, poor, locked = errors
    assert [type(error) for error in errors] == [RateLimitError, RefusedError, RefusedError]
    assert (limited.retry_after, poor.certain, locked.certain) == (provider.wait, True, True)
    assert "quota" in poor.advice
    assert "credentials" in locked.advice
    assert (len(server.requests), any(error.may_be_billed for error in errors)) == (3, False)


@every_provider
def test_reasoning_goes_back_with_a_tools_result(server, provider):
    def step(reply, messages):
        turn = Chat(messages, TOOLS)
        return play(server, provider.at(server), provider.replies[reply], request=turn)[0]

    [said] = step("tool", ASKED).transcript
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "7"}
    assert step("success", [*ASKED, said, result]).output == "yes"
    assert provider.thoughts(server.requests[-1].body) == provider.expected_thoughts


@pytest.mark.parametrize("name", ["openai", "azure", "anthropic", "gemini"])
def test_a_missing_key_is_named_and_nothing_is_sent(server, name):
    [error] = play(server, PROVIDERS[name].at(server, api_key=None), None)
    assert f"{name.upper()}_API_KEY" in error.advice
    assert (error.certain, error.may_be_billed, server.requests) == (True, False, [])


def test_a_reported_cost_is_kept_unless_the_suite_gives_a_price(server):
    of_proxy, of_azure = completion("yes"), completion("yes", usage=(1_000_000, 0))
    of_proxy.headers["x-litellm-response-cost"] = "0.25"
    of_azure.body["model"] = "gpt-4o-mini"
    proxy, azure = PROVIDERS["proxy"].at(server), PROVIDERS["azure"].at(server)
    costs = [
        play(server, settings, reply)[0].cost_usd
        for settings, reply in [
            (proxy, of_proxy),
            (proxy | {"price": {"call": 1}}, of_proxy),
            (proxy, completion("yes")),
            (azure, of_azure),
        ]
    ]
    listed = load_litellm().model_cost["azure/gpt-4o-mini"]["input_cost_per_token"]
    assert costs == [0.25, 1, None, pytest.approx(listed * 1e6)]


@pytest.mark.parametrize("model", ["azure/deployment", "litellm_proxy/m"])
@pytest.mark.parametrize("base", ["gpt-4o", "azure/gpt-4o", "openai/gpt-4o"])
def test_base_model_gives_a_price(server, model, base):
    settings = server.model(model=model, params={"base_model": base})
    assert ModelCandidate.model_validate(settings).known_price().input == pytest.approx(2.5)


@pytest.mark.parametrize("is_heard", [False, True])
def test_a_connection_leaves_nothing_of_its_event_loop_behind(server, monkeypatch, is_heard):
    """This rests on LiteLLM's logging worker and its cache of clients, which are not public."""
    litellm, gemini, heard = load_litellm(), PROVIDERS["gemini"], []

    async def hear(*_):
        heard.append(1)

    monkeypatch.setattr(litellm, "_async_success_callback", ["cache", *[hear] * is_heard])
    for _ in range(3):
        [answer] = play(server, gemini.at(server), gemini.replies["success"])
        worker = litellm.litellm_core_utils.logging_worker.GLOBAL_LOGGING_WORKER
        assert (answer.output, worker._worker_task) == ("yes", None)
        assert not litellm.in_memory_llm_clients_cache.cache_dict
    assert len(heard) == 3 * is_heard


def test_litellm_makes_no_record_that_nobody_would_hear(server, monkeypatch):
    """This rests on `internal_sub_call`, which is not public."""
    litellm, queued = load_litellm(), []
    worker = litellm.litellm_core_utils.logging_worker.GLOBAL_LOGGING_WORKER
    enqueue = worker.enqueue
    monkeypatch.setattr(worker, "enqueue", lambda task: queued.append(1) or enqueue(task))

    async def hear(*_):
        pass

    for callbacks, records in ((["cache"], 0), ([hear], 1)):
        monkeypatch.setattr(litellm, "_async_success_callback", callbacks)
        play(server, server.model(), "yes")
        assert len(queued) == records
