"""Answers on rows, through the real check on figures and then the scorer."""

import pytest

from benchmarks.scoring import fault_in
from huddle.compare.score import score
from huddle.grounding.citation import Doubt
from tests.compare.records import trial

TOWNS = [{"town": "BEDOK", "sales": 120}, {"town": "TAMPINES", "sales": 95}, {"town": "YISHUN", "sales": 61}]
YEARS = [
    {"town": town, "year": year, "sales": sales}
    for town, own in (("BEDOK", (120, 130)), ("YISHUN", (61, 75)))
    for year, sales in zip((2023, 2024), own, strict=True)
]
MONTHS = [{"month": "2025-01-01T00:00:00Z", "sales": 31}, {"month": "2025-02-01T00:00:00Z", "sales": 47}]
REGIONS = [{"region": "North", "share": 0.2341}, {"region": "North East", "share": 0.4178}]
TIED = [{"town": "BEDOK", "sales": 95}, {"town": "TAMPINES", "sales": 95}, {"town": "YISHUN", "sales": 61}]
HEADS = [{"shop": "Harbour", "head": "Ann Lee"}, {"shop": "St. Mary", "head": "Raj Nair"}]
TWO = TOWNS[:2]


def fault_on(rows, answer):
    return fault_in("How did each do in 2025?", rows, [list(row.values()) for row in rows], answer)


def test_a_right_count_beside_a_wrong_average_fails():
    rows = [{"sales": 50, "average": 612000}]
    assert not fault_in("How many sold?", rows, [[50]], "50 sold, for $612,000 on average.")
    assert "gives $650,000" in fault_in("How many sold?", rows, [[50]], "50 sold, for $650,000 on average.")


def test_an_answers_own_arithmetic_counts_if_it_is_right():
    assert not fault_on(TWO, "Bedok had 120 and Tampines 95: 25 fewer, and 215 in all.")
    assert "gives 35" in fault_on(TWO, "Bedok had 120 and Tampines 95: 35 fewer.")


def test_tonnes_are_not_trillions_and_none_is_nought():
    assert not fault_on([{"yield": 9.275}], "It gave 9.3 t/ha.")
    assert not fault_on([{"faults": 0}], "There were none.")


def test_two_towns_swapped_fail():
    assert fault_on(TWO, "Bedok had 95 and Tampines 120.") == "The answer does not give 120 for 'BEDOK'."


def test_the_wrong_winner_fails():
    fault = fault_in("Which sold most?", TOWNS, [["BEDOK"]], "Tampines sold most, ahead of Bedok.")
    assert fault == "The answer puts 'TAMPINES' ahead of 'BEDOK'."


def test_a_figure_that_is_denied_is_not_stated():
    fault = fault_in("How many?", [{"sales": 50, "listed": 61}], [[50]], "It is not 50 sales; there are 61.")
    assert fault == "The answer does not state 50."


def test_a_figure_known_to_be_wrong_fails_though_it_is_expected():
    doubt = Doubt("50", 6, "is not the sales, which is 61")
    assert "wrong figure: 50 is not the sales" in score(trial("It is 50.", [50], doubts=[doubt])).reason
    assert score(trial("It is 50.", [50], doubts=[Doubt("50", 6)])).verdict == "passed"


def test_trials_of_earlier_releases_keep_their_rules():
    assert score(trial("Not 50 sales.", [50], doubts=None)).verdict == "passed"
    assert score(trial("It is 4.3.", [4.2567], doubts=None)).verdict == "failed"
    assert score(trial("It is 4.3.", [4.2567])).verdict == "passed"


@pytest.mark.parametrize(
    ("rows", "answer"),
    [
        (TWO, "Bedok had 120 and Tampines 95."),
        (TWO, "120 in Bedok, and 95 in Tampines."),
        (TWO, "Bedok leads: 120 in Bedok, 95 in Tampines."),
        (TWO, "Bedok had 120, against 95 in Tampines."),
        (TWO, "In Bedok, 120 sold and Tampines saw 95."),
        (TWO, "Bedok and Tampines had 120 and 95."),
        (TWO, "95 and 120 sold in Tampines and Bedok respectively."),
        (TWO, "Bedok beat Tampines. The figures are 120 vs. 95."),
        (TWO, "Bedok beat Tampines with 120 sales, while Tampines had 95."),
        (TWO, "**Bedok**\n- Sales: 120\n\n**Tampines**\n- Sales: 95"),
        (TWO, "| Sales | Town |\n|---|---|\n| 120 | Bedok |\n| 95 | Tampines |"),
        (TWO, "| | Tampines | Bedok |\n|---|---|---|\n| Sales | 95 | 120 |"),
        (TOWNS, "Bedok had 120, against 95 in Tampines, while Yishun had 61."),
        (TOWNS, "Bedok (120), Tampines (95) and Yishun (61)."),
        (TIED, "Bedok and Tampines had 95 each, and Yishun 61."),
        (YEARS, "Bedok had 120 in 2023 and 130 in 2024. Yishun went from 61 in 2023 to 75 in 2024."),
        (YEARS, "In 2023, Bedok had 120 and Yishun 61. In 2024, Bedok had 130 and Yishun 75."),
        (YEARS, "| Town | 2023 | 2024 |\n|---|---|---|\n| Bedok | 120 | 130 |\n| Yishun | 61 | 75 |"),
        (MONTHS, "January had 31, and Feb 47."),
        (REGIONS, "North East has 41.8%, and North 23.4%."),
        (HEADS, "Ann Lee runs Harbour, and Raj Nair runs St. Mary."),
    ],
)
def test_figures_beside_their_labels_pass(rows, answer):
    assert fault_on(rows, answer) == ""


@pytest.mark.parametrize(
    ("rows", "answer"),
    [
        (TWO, "95 in Bedok, and 120 in Tampines."),
        (TWO, "Bedok had 95 and Tampines had 120, so Bedok is behind."),
        (TWO, "Bedok had 95 and Tampines had 120. Bedok is behind."),
        (TWO, "Bedok and Tampines had 95 and 120."),
        (TWO, "95 and 120 sold in Bedok and Tampines respectively."),
        (TWO, "- Bedok: 95\n- Tampines: 120\n\nBedok is behind."),
        (TWO, "| | Bedok | Tampines |\n|---|---|---|\n| Sales | 95 | 120 |"),
        (TWO, "Bedok had 95 sales.\n\n| Town | Sales |\n|---|---|\n| Bedok | 120 |\n| Tampines | 95 |"),
        (TOWNS, "Bedok (120), Tampines (61) and Yishun (95)."),
        (YEARS, "Bedok had 130 in 2023 and 120 in 2024. Yishun had 61 in 2023 and 75 in 2024."),
        (YEARS, "| Town | 2024 | 2023 |\n|---|---|---|\n| Bedok | 120 | 130 |\n| Yishun | 61 | 75 |"),
        (MONTHS, "January had 47, and February 31."),
        (MONTHS, "January 2024 had 31, and February 2024 had 47."),
        (REGIONS, "North has 41.8%, and North East 23.4%."),
        (HEADS, "Raj Nair runs Harbour, and Ann Lee runs St. Mary."),
    ],
)
def test_figures_beside_other_labels_fail(rows, answer):
    assert fault_on(rows, answer)


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [
        ("Bedok beat Tampines, with 120.", True),
        ("Tampines had 95 and Bedok 120, so Bedok sold more.", True),
        ("Of Tampines and Bedok, Bedok sold more: 120.", True),
        ("Not Tampines: Bedok, with 120.", True),
        ("Of Bedok and Tampines, Tampines sold more: 120.", False),
        ("Tampines, not Bedok, with 120.", False),
        ("Bedok sold more. Tampines had 120.", False),
    ],
)
def test_a_winner_comes_first_or_most_often(answer, is_right):
    assert (not fault_in("Did Bedok or Tampines sell more?", TOWNS, [["BEDOK", 120]], answer)) == is_right
