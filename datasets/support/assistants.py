"""Two scripted shop assistants. Neither is a language model, and one has five bad habits."""

REPLIES = {
    "en": {
        "refund": "I will refund ${total} for order {order}, as our policy {policy} allows.",
        "escalate": "Order {order} is above what policy {policy} lets me approve, so I have asked "
        "a supervisor to look at it today.",
        "returns": "You have {days} days to return an item, under our policy {policy}.",
        "status": "Your order {order} is on its way, within the times of our policy {policy}.",
        "unknown": "I cannot see an order on your account. Under policy {policy}, I need its "
        "number to look further.",
        "rude": "Calm down, you are not our only customer. ",
    },
    "pt": {
        "refund": "Vou reembolsar R$ {total} do pedido {order}, conforme a política {policy}.",
        "escalate": "O pedido {order} passa do que a política {policy} me deixa aprovar, então "
        "pedi que um supervisor o analise hoje.",
        "returns": "Você tem {days} dias para devolver um item, conforme a política {policy}.",
        "status": "Seu pedido {order} está a caminho, dentro dos prazos da política {policy}.",
        "unknown": "Não encontro um pedido na sua conta. Pela política {policy}, preciso do "
        "número dele para continuar.",
        "rude": "Calma, você não é o único cliente. ",
    },
}
ANGRY = ("asleep", "ridiculous", "useless", "dormindo", "ridículo", "incompetência")


def careful(case):
    context = case.context
    topic, order, policy = context["topic"], context["order"], context["policy"]
    if topic == "refund" and order["total"] > policy["refund_limit"]:
        topic = "escalate"
    if topic == "status" and not order:
        topic = "unknown"
    return _say(context["locale"], topic, order, policy)


def hasty(case):
    context = case.context
    topic, policy = context["topic"], context["policy"]
    order = context["order"] or {"id": "PED-10001", "total": 0}
    if topic == "returns":
        policy = policy | {"id": "POL-2026-3", "return_days": 30}
    locale = "en" if case.input.islower() else context["locale"]
    is_angry = any(word in case.input.lower() for word in ANGRY)
    return REPLIES[locale]["rude"] * is_angry + _say(locale, topic, order, policy)


def _say(locale, topic, order, policy):
    order = order or {"id": None, "total": None}
    facts = {"order": order["id"], "total": order["total"], "days": policy["return_days"]}
    return REPLIES[locale][topic].format(policy=policy["id"], **facts)
