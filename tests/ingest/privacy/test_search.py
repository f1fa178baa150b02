import html
import json
import unicodedata
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regua.ingest.privacy.search import TextSearch

RESPELLINGS = [
    json.dumps,
    ascii,
    quote,
    quote_plus,
    html.escape,
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    lambda text: unicodedata.normalize("NFD", text),
]


@given(
    st.sampled_from(
        ["José Araújo", "O'Brien & Søn", "𠮷田 太郎さん", "ana@example.com", "राहुल शर्मा"]
    ),
    st.sampled_from([str, str.upper, lambda text: text.replace(" ", "\r\n")]),
    st.sampled_from(RESPELLINGS),
    st.integers(0, 2),
)
def test_a_text_is_found_under_any_encoding_and_layers_of_json(text, typed, respell, layers):
    stored = respell(f"to {typed(text)}.")
    for _ in range(layers):
        stored = json.dumps([stored])
    assert TextSearch([text]).finds_in(stored)


@pytest.mark.parametrize(
    ("text", "stored", "found"),
    [
        ("José Araújo", "jose araujo", True),
        ("José Araújo", "JosÃ© AraÃºjo", True),
        ("José Araújo", "**José**\xa0Ara\u00adújo", True),
        ("José Araújo", "José\n> Araú-\njo", True),
        ("José Araújo", "JoseAraujo.pdf", True),
        ("O'Brien", "O’Brien", True),
        ("Strauß", "STRAUSS", True),
        ("nancy", r"C:\nancy", True),
        ("ana@example.com", "ana example com", True),
        ("529.982.247-25", "52998224725", True),
        ("4111111111111111", "4111 1111 1111 1111", True),
        ("+55 11 96123-4567", "(11) 96123-4567", True),
        ("José Araújo", "José met Araújo", False),
        ("Ana L", "analysis", False),
        ("Maria", "tomar iates", False),
        ("12345", "123.45", False),
        ("-----", "a - b", False),
        ("a.b@example.com", "ab@example.com", False),
    ],
)
def test_a_spelling_is_found_and_other_words_are_not(text, stored, found):
    assert TextSearch([text]).finds_in(stored) == found
