"""Two small retrievers. Each answers with the text of the article that it ranks first."""

import json
import re
from pathlib import Path

ARTICLES = json.loads(Path(__file__).with_name("articles.json").read_text())


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def ranked(score):
    best = sorted(ARTICLES, key=lambda name: -score(words(ARTICLES[name])))[:3]
    context = [{"doc_id": name, "text": ARTICLES[name]} for name in best]
    return {"output": context[0]["text"], "context": context}


def shared_words(case):
    return ranked(lambda article: len(article & words(case.input)))


def rare_words(case):
    """A word counts for less, the more articles have it."""
    every = [words(text) for text in ARTICLES.values()]
    return ranked(
        lambda article: sum(
            1 / sum(word in other for other in every)
            for word in sorted(article & words(case.input))
        )
    )
