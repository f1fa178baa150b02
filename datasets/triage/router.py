"""Three small programs that route a ticket. None of them is a language model."""

import re
import unicodedata
from difflib import get_close_matches

ENGLISH = {
    "billing": "bill billed charge charged fee invoice money overcharged paid receipt refund tax",
    "bug": "blank broken button crash crashes error fails freezes link login page screen",
}
PORTUGUESE = {
    "billing": "boleto cartao cobrado cobranca cobraram dinheiro estorno fatura juros mensalidade "
    "nota paguei reembolso valor",
    "bug": "aplicativo botao branco carrega carregando erro falha fecha pagina site tela trava",
}


def english_keywords(case):
    """Knows no Portuguese, so it sends most Portuguese tickets to the default queue."""
    return _route(case.input, [ENGLISH], likeness=1)


def keywords(case):
    return _route(case.input, [ENGLISH, PORTUGUESE], likeness=1)


def fuzzy_keywords(case):
    """Forgives typos, and for that sometimes sees a keyword that is not there."""
    return _route(case.input, [ENGLISH, PORTUGUESE], likeness=0.85)


def _route(ticket, vocabularies, likeness):
    plain = unicodedata.normalize("NFKD", ticket.lower()).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z]+", plain)
    hits = {"question": 0}
    for queue in ("bug", "billing"):
        known = [word for vocabulary in vocabularies for word in vocabulary[queue].split()]
        hits[queue] = sum(bool(get_close_matches(word, known, 1, likeness)) for word in words)
    return max(hits, key=hits.get)
