import pytest

from tests.support.lab import numbered

BANK = '''
import pathlib, threading, time
from regua import ToolError
LOG = pathlib.Path(__file__).with_name("log")

class Bank:
    def __init__(self, case):
        self._state, self._thread = case.context, threading.get_ident()
        self._note("open")

    def pay(self, amount: int, note: str = ""):
        """Pay someone."""
        assert threading.get_ident() == self._thread
        if amount == 666:
            raise KeyError("ledger")
        if amount == 777:
            time.sleep(30)
        if amount > self._state["balance"]:
            raise ToolError("not enough money")
        self._state["balance"] -= amount
        return self._state

    async def balance(self):
        return self._state["balance"]

    def outcome(self):
        return self._state

    def close(self):
        self._note("close")

    def _note(self, what):
        with LOG.open("a") as log:
            log.write(what + " ")
'''


@pytest.fixture
def bank(lab):
    """Each task starts with 10, and must end with 7."""
    lab.write("bank.py", BANK)
    lab.log = lambda: (lab.folder / "log").read_text().split()
    return lab.configure(
        numbered(1, context={"balance": 10}),
        environment={"python": "bank.py:Bank"},
        checks={"paid": {"type": "outcome", "value": {"balance": 7}}},
    )
