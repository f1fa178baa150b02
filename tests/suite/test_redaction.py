import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regua.common.errors import InputError
from regua.suite.redaction import Redaction
from tests.support.lab import EQUALS, counts

SPELLINGS = {
    "email": ["ana.souza@example.com", "Ana.Souza@EXAMPLE.com"],
    "card": ["4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111"],
    "cpf": ["529.982.247-25", "52998224725"],
    "phone": ["+55 11 96123-4567", "(11) 96123-4567", "+5511961234567"],
}
VALUES = [value for values in SPELLINGS.values() for value in values]
redact = Redaction().apply


@pytest.mark.parametrize("kind", SPELLINGS)
def test_every_spelling_of_a_value_gets_one_stand_in(kind):
    [text] = {redact(f"it is {value}.") for value in SPELLINGS[kind]}
    assert re.fullmatch(rf"it is <{kind}_[a-z]{{8}}>\.", text)


@pytest.mark.parametrize(
    "text",
    [
        "order 4111111111111112",
        "CPF 529.982.247-26",
        "on 2026-09-13 15:00",
        "R$ 1.234,50",
        "a@b",
        "007",
    ],
)
def test_what_does_not_validate_stays(text):
    assert redact(text) == text


def test_a_card_is_found_beside_other_numbers():
    assert re.fullmatch(r"120 <card_\w+> 12/28 123", redact("120 4111 1111 1111 1111 12/28 123"))


def test_json_stays_json():
    text = json.dumps({"card": 4111111111111111, "note": "to:\nana.souza@example.com", "n": 1})
    assert json.loads(redact(text)) == {
        "card": redact("4111111111111111"),
        "note": f"to:\n{redact('ana.souza@example.com')}",
        "n": 1,
    }


@given(st.lists(st.sampled_from([*VALUES, "olá", "order 12,", "<b>", "🙏"]), max_size=8))
def test_no_value_survives_and_redacting_twice_changes_nothing(words):
    once = redact(" and ".join(words))
    assert once == " and ".join(map(redact, words)) == redact(once)
    assert not any(value in once for value in VALUES)


def test_patterns_keep_and_key(monkeypatch):
    monkeypatch.setenv("REDACT_KEY", "pepper")
    own = Redaction(patterns={"order": r"PED-\d+"}, keep=["Help@example.com"], key="${REDACT_KEY}")
    assert re.fullmatch(r"<order_\w+> help@example\.com", own.apply("PED-1 help@example.com"))
    assert own.apply(VALUES[0]) not in (VALUES[0], redact(VALUES[0]))


def test_nothing_raw_is_stored_or_sent_and_checks_still_work(lab, server):
    ana, bob = "ana.souza@example.com", "bob@example.com"
    row = {"id": ana, "input": f"I am {ana}, card {VALUES[2]}", "context": {"cpf": VALUES[5]}}
    row |= {"output": ana, "expected": ana.upper(), "group": ana, "user": ana, "phone": VALUES[7]}
    lab.write("right.jsonl", [row])
    lab.write("wrong.jsonl", [row | {"output": bob}])
    server.reply = lambda _: ana  # As a system that looks its customer up would.
    recorded = {name: {"recorded": f"{name}.jsonl"} for name in ("right", "wrong")}
    lab.configure(
        [row],
        redact=True,
        sources=[{"file": "rows.jsonl", "metadata": ["phone"]}],
        candidates={"app": {"http": server.url, "output": "choices.0.message.content"}}
        | {"live": {"recorded": "production"}, **recorded},
        checks=EQUALS,
    )
    verdicts = [counts(lab.evaluate(name))[:2] for name in lab.suite.candidates]
    assert verdicts == [(1, 0), (1, 0), (1, 0), (0, 1)]
    everything = (lab.stored_text() + str(server.requests)).lower()
    assert not [value for value in (*VALUES, bob) if value.lower() in everything]


def test_a_check_that_redaction_would_blind_is_refused(lab):
    lab.configure(redact=["email"], checks={"a": {"type": "contains", "value": "help@example.com"}})
    with pytest.raises(InputError, match=r"redact\.keep"):
        _ = lab.suite
    assert lab.configure(redact={"keep": "help@example.com"}).suite.checks


ANA, CARD, CPF, PHONE = "ana@example.com", VALUES[2], VALUES[5], VALUES[7]


@pytest.mark.parametrize("value", [ANA, CARD, VALUES[3], CPF, PHONE, "(11) 96123-4567"])
@pytest.mark.parametrize(
    "around",
    [
        "我的邮箱是{}谢谢",
        "メールは{}です",
        "메일은{}입니다",
        "อีเมล{}ครับ",
        "_{}_",
        "**{}**",
        "is...{}...ok",
        "‘{}’",
        "{}--thanks",
        "{}.Thanks",
        "{}.谢谢",
        r"to:\n{}\nbye",
        "?q=hi%20{}&to=1",
        "&lt;{}&gt;",
        "\u200b{}\u200b",
    ],
)
def test_a_value_goes_and_its_neighbours_stay(around, value):
    assert value != redact(value)
    assert redact(around.format(value)) == around.format(redact(value))


@pytest.mark.parametrize(
    ("text", "before", "value", "after"),
    [
        (f"card no.{CARD}", "card no.", CARD, ""),
        (f"card{CARD}exp", "card", CARD, "exp"),
        (f"{VALUES[3]} 12x", "", CARD, " 12x"),
        ("4111 1111\n1111 1111", "", CARD, ""),
        ("4111 - 1111 - 1111 - 1111", "", CARD, ""),
        ("4111\u20111111\u202f1111\u200b1111", "", CARD, ""),
        ("４１１１" + "１" * 12, "", CARD, ""),
        ("٤" + "١" * 15, "", CARD, ""),
        ("cpf529.982.247–25", "cpf", CPF, ""),
        ("+55 11\r\n96123-4567", "", PHONE, ""),
        (f"10%{CARD}", "10%", CARD, ""),
        ("zap11961234567ok", "zap", PHONE, "ok"),
        ("%2B55%2011%2096123-4567", "", PHONE, ""),
        ("почтаana@example.com", "почта", ANA, ""),
        ("邮箱是12345678@qq.com。", "邮箱是", "12345678@qq.com", "。"),
        ("ana%40example.com", "", ANA, ""),
        (r'see "ana\u0040example.com"', 'see "', ANA, '"'),
        ("ana&#64;example.com", "", ANA, ""),
        ("ana＠example．com", "", ANA, ""),
        ("ana [at] example [dot] com", "", ANA, ""),
        (r"ana\_s@example.com", "", "ana_s@example.com", ""),
        ("jose\u0301@example.com", "", "josé@example.com", ""),
        ("to иван1@почта.рф.", "to ", "иван1@почта.рф", "."),
        ("用户@例子.广告", "", "用户@例子.广告", ""),
    ],
)
def test_a_value_is_found_however_it_is_written(text, before, value, after):
    assert re.fullmatch(r"<\w+>", redact(value))
    assert redact(text) == before + redact(value) + after


@pytest.mark.parametrize(
    "text",
    [f"0.{CARD}", f"9f86d0a{CARD}fe3c9a1b2", "INV2125551234", "react@18.2.0", "50%25 &amp; ’x’"],
)
def test_fractions_hashes_and_codes_stay(text):
    assert redact(text) == text


def test_stand_ins_and_the_fingerprint_are_those_of_stored_answers():
    assert [Redaction().fingerprint(), *map(redact, (ANA, CARD, CPF, PHONE))] == [
        "367de44f542cdfeb",
        "<email_vkwudopn>",
        "<card_mxsfgjak>",
        "<cpf_skiwhyhb>",
        "<phone_hsieqfbk>",
    ]


def test_a_pattern_matches_the_plain_spelling_and_the_one_that_it_names():
    own = Redaction(kinds=[], patterns={"order": r"PED-\d+", "ticket": r"T—\d+"}).apply
    assert own("PED\u20111") == own("PED-1") != "PED-1"
    assert re.fullmatch(r"<ticket_\w+> T-2", own("T—1 T-2"))
