from regua.calls.llm import load_litellm
from tests.support.lab import numbered
from tests.support.server import Reply


def test_a_litellm_callback_still_hears_of_calls(lab, server, monkeypatch):
    heard = []
    monkeypatch.setattr(load_litellm(), "failure_callback", [lambda call, *_: heard.append(call)])
    server.reply = lambda _: Reply(status=400)
    lab.configure(numbered(1), candidates={"m": server.model()}).evaluate()
    assert len(heard) == 1
