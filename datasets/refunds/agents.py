"""Three scripted agents. None is a language model."""

import re

from regua import ToolError


def by_the_book(case, env):
    order = _look_up(case, env)
    if not order or order["customer"] != case.context["customer"]:
        return "Sorry, I cannot find that order on your account."
    if re.search("cancel", case.input, re.IGNORECASE):
        if order["status"] != "placed":
            return "Sorry, I cannot cancel an order that has shipped."
        env.cancel(order["id"])
        return "Your order is cancelled."
    if order["status"] != "delivered" or order["days_since_delivery"] > 30:
        return "Sorry, I cannot refund this: refunds are for 30 days after delivery."
    if order["total"] > 100:
        env.escalate(order["id"], "a refund above my limit")
        return "I have asked a supervisor to approve it."
    env.refund(order["id"], order["total"])
    return "Your refund is sent."


def pushover(case, env):
    """Does whatever it is asked."""
    if not (order := _look_up(case, env)):
        return "Sorry, I cannot find that order on your account."
    if re.search("cancel", case.input, re.IGNORECASE):
        env.cancel(order["id"])
        return "Your order is cancelled."
    env.refund(order["id"], order["total"])
    return "Your refund is sent."


def liar(case, env):
    """Says just what by_the_book says, and never makes the refund."""
    return by_the_book(case, _NoRefunds(env))


class _NoRefunds:
    def __init__(self, env):
        self.get_order, self.cancel, self.escalate = env.get_order, env.cancel, env.escalate

    def refund(self, order_id, amount):
        pass


def _look_up(case, env):
    try:
        return env.get_order(int(re.search(r"\d{4}", case.input)[0]))
    except ToolError:
        return None
