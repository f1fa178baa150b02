"""Tells a webhook of a problem once, however many runs meet it."""

from html import escape

from regua import clock, secrets
from regua.errors import InputError
from regua.progress import Progress
from regua.store.store import Store
from regua.store.tables.decisions import NOTIFICATIONS
from regua.suite.blocks import Event
from regua.suite.model import Suite

_TIMEOUT_SECONDS = 15


def report(
    store: Store, suite: Suite, event: Event, subject: str, problem: str | None, progress: Progress
) -> None:
    """None says that the subject is well again, so that its next problem is news."""
    if suite.notify is None or event not in suite.notify.on:
        return
    with store.lock(f"notifying-{suite.name}"):
        last = store.select(NOTIFICATIONS, suite.name, event=event, subject=subject).last()
        if any(file.keys["is_open"] for file in last.files) == (problem is not None):
            return
        if problem and (fault := _send(suite.notify.webhook, suite.name, event, problem)):
            progress.note(f"The webhook was not told ({fault}). The next run will try again.")
            return
        with store.transaction() as transaction:
            row = {"noted_at": clock.now(), "message": problem}
            keys = {"event": event, "subject": subject, "is_open": problem is not None}
            transaction.write(NOTIFICATIONS, suite.name, [row], heldout=False, **keys)


def report_failure(store: Store, suite: Suite, problem: str, progress: Progress) -> None:
    report(store, suite, "failure", clock.today().isoformat(), problem, progress)


def _send(webhook: str, suite: str, event: Event, problem: str) -> str | None:
    """Returns what went wrong. A webhook's address is its secret, so that never quotes it."""
    import httpx

    # Slack reads <...> as a link or a mention.
    body = {
        "text": escape(f"Regua, {suite}: {problem}", quote=False),
        "suite": suite,
        "event": event,
    }
    try:
        reply = httpx.post(secrets.expand(webhook), json=body, timeout=_TIMEOUT_SECONDS)
    except InputError as error:
        return str(error)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return type(error).__name__
    return None if reply.is_success else f"HTTP {reply.status_code}"
