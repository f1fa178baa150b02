"""Two readers for these simple PDFs, which stand in for a model that can see."""

import base64
import re


def lines_of(case):
    """An attachment reaches a function as a data URL."""
    data = base64.b64decode(case.attachments[0].partition(",")[2])
    return re.findall(r"\((.*)\) '", data.decode())


def first_amount(case):
    shop, date, amount, *_ = lines_of(case)
    return {"shop": shop, "date": date, "total": float(amount.split()[-1])}


def last_amount(case):
    shop, date, *_, amount = lines_of(case)
    return {"shop": shop, "date": date, "total": float(amount.split()[-1])}
