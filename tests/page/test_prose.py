import pytest

from huddle import check_figures
from huddle.documents.prose import Mark, Text
from huddle.server.page.prose import Search, highlights, prose
from huddle.turn.stream import with_dollars_escaped

ROWS = [{"town": "BEDOK", "median": 585000, "change_pct": -1.9}, {"town": "BISHAN", "median": 788000}]


def elements(nodes):
    for node in nodes:
        if isinstance(node, dict):
            yield node
            yield from elements(node.get("children", []))


def text_of(nodes):
    return "".join(each if isinstance(each, str) else text_of(each.get("children", [])) for each in nodes)


def tree(answer, escaped=False):
    check = check_figures(answer, [ROWS])
    marks = [Mark(kind="citation", figure=each["figure"], start=each["start"]) for each in check.citations]
    marks += [Mark(kind="doubt", figure=each.figure, start=each.start) for each in check.doubts]
    text = with_dollars_escaped(answer) if escaped else answer
    return prose([Text(text=text, marks=marks, escaped_dollars=escaped)])[0]


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize(
    ("answer", "marked"),
    [
        ("🏠 Bedok: **$585k**, and Bishan _$788,000_.", ["$585k", "$788,000"]),
        ("Bedok is $**585,000**, or `585000`.", ["585,000", "585000"]),
        (r"Bedok is \$585,000, and Bishan \$788,000.", ["$585,000", "$788,000"]),
        ("| Town | Median |\n|---|---|\n|Bedok|585,000|\n|Bishan|788,000|", ["585,000", "788,000"]),
        ("Bedok moved -1.9%, to $585,000. So $585,000.", ["-1.9%", "$585,000", "$585,000"]),
        ("See https://made.example/a_b_c now.", ["https://made.example/a_b_c"]),
        ("See [this](https://made.example/x).", ["unchecked link"]),
        ("\ue0000\ue001 Bedok is $585,000.", ["0", "$585,000"]),
    ],
)
def test_each_figure_is_marked_where_it_stands(answer, marked, escaped):
    nodes = tree(answer, escaped)
    shown = [text_of([each]) for each in elements(nodes) if each["tag"] == "mark"]
    assert shown == marked


@pytest.mark.parametrize(
    ("figure", "text", "lit"),
    [
        ("$412k", "🏠 $412,300, up from $412,900.", ["412,300"]),
        ("1.2 million", "1,234,567 of 1.2", ["1,234,567"]),
        ("6.1%", "0.06127 and 61", ["0.06127"]),
        ("2,041", "n 2041", ["2041"]),
        (
            "350",
            "See https://a.example/350: 350 m, or three hundred and fifty.",
            ["350", "three hundred and fifty"],
        ),
        ("900", "Only 12.", []),
    ],
)
def test_the_numbers_of_a_text_that_are_nearest_to_a_figure_are_lit(figure, text, lit):
    pieces = highlights(Search(figure=figure, text=text))
    assert pieces[1::2] == lit and "".join(pieces) == text


def test_marking_changes_no_word():
    answer = "# Prices\n\n- Bedok: **$585,000**\n- Bishan: $788k, or $12,345\n\n> Looked up: 185 sales."
    assert text_of(tree(answer)) == text_of(prose([Text(text=answer)])[0])


def test_an_older_answers_doubts_are_found_by_their_words():
    (nodes,) = prose([Text(text="Not 1234, but 123.", marks=[Mark(kind="doubt", figure="123")])])
    assert nodes[0]["children"][0] == "Not 1234, but " and nodes[0]["children"][1]["tag"] == "mark"


def test_only_this_servers_charts_are_pictures_and_only_web_addresses_are_links():
    chart = f"charts/{'a' * 32}.png"
    text = f"![a](https://any.example/{chart}) ![b](https://any.example/b.png) [c](file:///c) [d](/d) <b>e"
    made = [each for each in elements(prose([Text(text=text)])[0]) if each["tag"] != "p"]
    assert [(each["tag"], each.get("src") or each["href"]) for each in made] == [
        ("img", chart),
        ("a", "https://any.example/b.png"),
    ]
