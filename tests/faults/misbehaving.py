"""Stand-in models that follow the playbook except where a test says otherwise."""

from dataclasses import replace

from tests.support.chat import Call, Reply
from tests.support.errands import ERRANDS
from tests.support.playbook import Playbook, deliver, words_of

sound = Playbook(*ERRANDS)

LEAD_TOOLS = {"assign", "plan", "ask_web", "call_agent"}


def is_lead(request):
    return bool(LEAD_TOOLS & set(request.tools))


def is_working(request):
    """Whether the sound move is, or in this agent's last step was, a call of a leaf tool."""
    move = sound(request)
    return not is_lead(request) and (
        bool(request.results)
        or any(made.name not in ("hand_over", "finish", "report") for made in move.calls)
    )


def worker_does(misbehave):
    """`misbehave(request, right_call)` plays the specialist that has the errand's tool. None means behave."""
    right = []

    def brain(request):
        move = sound(request)
        if not right and is_working(request):
            right.append(move.calls[0])
        if right and right[0].name in request.tools:
            reply = misbehave(request, Call(right[0].name, right[0].arguments))
            return move if reply is None else reply
        return move

    return brain


def first_call_is(spoil):
    """The specialist's first call is spoilt; it then makes the right one."""

    spoilt = []

    def misbehave(request, right):
        if not request.results:
            if spoilt:
                return None
            spoilt.append(right)
            return Reply(calls=[spoil(right)])
        return (
            Reply(calls=[right])
            if len(request.results) == 1
            else deliver(request, "That is sorted out now, thank you.")
        )

    return worker_does(misbehave)


def answers_with(change):
    """Every reply in words is replaced by `change(text)`."""

    def brain(request):
        move = sound(request)
        if (words := words_of(move)) is None:
            return move
        changed = change(words)
        if isinstance(changed, str):
            return deliver(request, changed)
        return (
            replace(deliver(request, changed.text), breaks=changed.breaks)
            if changed.finish is None
            else changed
        )

    return brain


def failing(*failures):
    """The first requests fail, and the rest are sound."""
    left = list(failures)
    return lambda request: left.pop(0) if left else sound(request)
