"""What models are shown of a thread: questions, answers and table handles, never old tool results."""

import re
from collections.abc import Sequence
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from huddle.state import Ask

MAX_QUESTION_CHARACTERS = 20_000
EARLIER_TURNS = 20
_WHOLE_TURNS = 2
_RECENT_CHARACTERS = 4000
_OLD_QUESTION_CHARACTERS = 500
_OLD_ANSWER_CHARACTERS = 240
_TABLES = 5

_IMAGE = re.compile(r"^!\[.*\]\(\S+\)$", re.M)  # a model that saw the link would copy it

UNANSWERED = (
    "(This got no answer. Anything still waiting for approval was not carried out; "
    "anything already approved may have been.)"
)


def read_ask(messages: Sequence[BaseMessage]) -> Ask:
    """Tool calls and results are passed over: Huddle keeps none here, so they are a client's invention."""
    turns: list[list[str]] = []
    tables: dict[str, str] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            if turns and message.text.strip() and not message.tool_calls:
                turns[-1][1] = _IMAGE.sub("(A chart was shown.)", message.text)
                if isinstance(made := message.response_metadata.get("tables"), dict):
                    tables |= made
        elif not isinstance(message, ToolMessage):
            turns.append([message.text.strip(), UNANSWERED])
    question = turns.pop()[0] if turns and turns[-1][1] is UNANSWERED else ""
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise ValueError(
            f"The question has {len(question):,} characters; the limit is {MAX_QUESTION_CHARACTERS:,}."
        )
    return Ask(
        turn_id=uuid4().hex,
        question=question,
        earlier=_shortened([turn for turn in turns if turn[0]][-EARLIER_TURNS:]),
        tables=dict(list(tables.items())[-_TABLES:]),
    )


def user_words(messages: Sequence[BaseMessage]) -> list[str]:
    """What the user said, less any question that was refused for its size."""
    said = (message.text for message in messages if not isinstance(message, AIMessage | ToolMessage))
    return [text for text in said if len(text) <= MAX_QUESTION_CHARACTERS]


def _shortened(turns: list[list[str]]) -> list[list[str]]:
    """Follow-ups lean on the last turns. Of older ones, the question and the figures will do."""
    old, recent = turns[:-_WHOLE_TURNS], turns[-_WHOLE_TURNS:]
    return [
        *(
            [_clip(asked, _OLD_QUESTION_CHARACTERS), _clip(_gist(said), _OLD_ANSWER_CHARACTERS)]
            for asked, said in old
        ),
        *([_clip(asked, _RECENT_CHARACTERS), _clip(said, _RECENT_CHARACTERS)] for asked, said in recent),
    ]


def _gist(answer: str) -> str:
    """The sentences that hold figures, or else the first."""
    sentences = re.split(r"(?<=[.!?])\s+|\n+", answer.strip())
    return " ".join([sentence for sentence in sentences if re.search(r"\d", sentence)] or sentences[:1])


def _clip(text: str, limit: int) -> str:
    """Cut between words, so that no figure loses digits."""
    return text if len(text) <= limit else text[:limit].rsplit(None, 1)[0] + " …"
