"""Playing a judge behind the loopback server."""

import json
import re


def material(request, message=-1):
    """What the judge was given as data, by name."""
    text = request.body["messages"][message]["content"]
    return {
        name: part
        for name, _, part in re.findall(r"<(\w+)-(\w{8})>\n(.*?)\n</\1-\2>", text, re.DOTALL)
    }


def verdict(passed, reason="because"):
    return json.dumps({"reason": reason, "verdict": "pass" if passed else "fail"})


def judge(server, **settings):
    return {
        "type": "judge",
        "criterion": "It is right.",
        "judge": server.model("judge", retries=0),
    } | settings
