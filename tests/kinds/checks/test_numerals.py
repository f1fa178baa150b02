from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regua.kinds.checks.numerals import numerals
from tests.kinds.checks.grading import NOT, status

READINGS = {
    "7200": [r"$\boxed{7{,}200}$", r"7\,200", r"7,\!200", "7'200", "7_200", "7.2k", "７，２００"],
    "3450": ["3 450", "3\u202f450 €", "3,4\u200b50", "in 2020 3450", "Q1 3 450", "3.45 thousand"],
    "450": ["in 2020 450", "Q3 450", "12，450 ok 450", "it is —450"],
    "3450.5": ["3 450,5", "3 450,500"],
    "123456": ["₹1,23,456"],
    "3/4": [r"\frac{3}{4}", r"\dfrac34", "¾", "3⁄4", "3 / 4", r"x = \tfrac{ 3 }{ 4 }.", "1.5/2"],
    "-3/4": [r"-\frac{3}{4}", r"\frac{-3}{4}", "\u20110.75", r"-\$0.75", "-¾"],
    "3/2": ["1 1/2 cups", "1½", "1 ½", r"1\frac{1}{2}", "1{,}5"],
    "300000000": [
        "3 × 10^8",
        r"3 \times 10^{8}",
        "3×10⁸",
        "300 million",
        "$300M",
        "3e8",
        "300 milhões",
    ],
    "1/1000": ["10^-3", "10⁻³", "0.001 000"],
    "30": [
        "30 days [2]",
        "30 days.[1][2]",
        "30 days [1, 2]",
        "30 days [^2]",
        "30 days [2, p. 14]",
        "30 days [doc-2]",
        "30 days【4:0†source】",
        "30 days [2](https://example.com/7)",
        "30 days. Source: [2]",
        "30 days²",
        "30 m^2",
        r"30 \text{ cm}^{2}",
        r"30^\circ",
        "30m",
        "30 kg",
        "30/month",
        "[30]",
        "Step 1. Rating: [[30]]",
        "Step 1. The answer is [30]",
        r"1 + 29 = \[30\]",
    ],
    None: [
        r"\sqrt{2}",
        "3√2",
        r"2\pi",
        "π/2",
        r"\frac{\sqrt{3}}{2}",
        r"\frac{x}{4}",
        "2^x",
        "3:45",
    ],
}
READINGS["-5"] = ["-R$ 5,00", "-US$5", "-**5**", "**-5**", "negative 5", "It is minus 5."]
READINGS["5"] = ["10 minus 5", "- 5", "5K", "2*3*5"]
READINGS["2000000"] = ["**2** million", "2-million", "20 lakh", "200万", "20 hundred thousand"]
READINGS["2000000"] += ["about 2000K users"]
READINGS["42"] = ["42 kg of CO2.", "42 m2", "42 m<sup>2</sup>"]
READINGS[None] += [r"0.\overline{3}", "2026-09-13", "1/2/2026", "1/0", "1.2.3", "2^0.5", "√3/2"]


@pytest.mark.parametrize(
    ("text", "value"), [(text, value) for value, texts in READINGS.items() for text in texts]
)
def test_the_last_number_is_read_whole_or_not_at_all(text, value):
    assert numerals(text, ".", cites=True)[-1].value == (value and Fraction(value))


@given(st.integers(1000, 10**12), st.sampled_from([",", " ", "\xa0", "'", "{,}", r"\,", "_"]))
def test_a_grouped_number_passes_and_its_last_group_does_not(number, mark):
    answer = f"So it is {number:,} [3].".replace(",", mark)
    assert status(answer, type="number", value=number) == "pass"
    assert status(answer, type="number", value=number % 1000) == "fail"


def test_a_label_is_read_as_an_answer_is_and_a_root_fails_either_way():
    assert status("0.75", r"\frac{3}{4}", type="number", value="{{ expected }}") == "pass"
    assert status("I do not know [2]", type="number", value=2) == "fail"
    assert status(r"\sqrt{2}", type="number", value=3, **NOT) == "fail"
