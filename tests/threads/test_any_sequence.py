"""Random sequences of operations, each compared with a fresh thread that is given the surviving history.

SEQUENCES=N in the environment tries N seeds on each graph.
"""

import os
import random
import re
from dataclasses import dataclass
from datetime import date, timedelta

import psycopg
import pytest
from langgraph.types import Command

from huddle.tools.charts.store import load_chart
from tests.faults.test_approvals import new_guest
from tests.support.bookings import booked
from tests.support.conversation import TEAM_GRAPHS, Conversation
from tests.support.errands import BISHAN, BISHAN_MEDIAN, PUNGGOL_CHART
from tests.support.playbook import Errand, Part, Playbook
from tests.support.threads import Operated, asking

pytestmark = pytest.mark.system

COUNT_UP = Part(
    "python",
    "Add one to the tally.",
    "run_python",
    {"code": "try:\n    tally += 'i'\nexcept NameError:\n    tally = 'i'\ntally.upper()"},
    r"'(I+)'",
    "The tally stands at {} now.",
)
ERRANDS = {
    "table": BISHAN,
    "chart": PUNGGOL_CHART,
    "python": Errand("Raise the tally.", (COUNT_UP,)),
    "both": Errand("Raise it, and get Bishan's median too.", (COUNT_UP, BISHAN_MEDIAN)),
}
OPERATIONS = ("ask", "regenerate", "edit", "fork", "copy", "cancel", "abandon", "rollback", "crash")


@dataclass(frozen=True)
class Asked:
    kind: str
    stay: int = 0
    decision: str = "yes"
    answered: bool = True


class Guests:
    """Each booking is for a guest of its own, so that the database shows whether it was made twice."""

    def __init__(self, model, recall):
        self.names, self._errands = [], [*ERRANDS.values(), recall]
        self._model, self._recall = model, recall

    def question(self, asked):
        if asked.kind == "booking":
            self.names.append(guest := new_guest())
            check_in = str(date.today() + timedelta(days=1 + asked.stay))
            arguments = {"hotel": "The King's Hotel", "check_in": check_in, "nights": 1, "guest": guest}
            finds = rf'"status":"(confirmed)"[^}}]*"guest":"{guest}"'
            part = Part(
                "booking", f"Reserve for {guest}.", "book-hotel", arguments, finds, "The room is {} now."
            )
            self._errands.append(errand := Errand(f"Book a hotel for {guest}.", (part,)))
        else:
            errand = ERRANDS.get(asked.kind, self._recall)
        self._model.brain = Playbook(*self._errands)
        return errand.question


def seen(messages):
    """What a user sees of a thread, less what is random."""
    shown = []
    for message in messages:
        # Going back undoes no booking, so only the disturbed thread has such a note.
        text = re.sub(r"\n\n> Earlier in this conversation: Booking .*", "", message.text)
        text = re.sub(r"Guest \w+|Booking \w+|[0-9a-f]{32}", "*", text)
        receipt = message.response_metadata.get("receipt", {})
        calls = sorted((line["tool"], line["ok"]) for line in receipt.get("tool_calls", []))
        shown.append((text, receipt.get("outcome"), receipt.get("unsupported"), calls))
    return shown


class Sequence:
    def __init__(self, graph, database, model, dice, guests, url):
        self.name, self.model, self.dice, self.guests, self.url = graph, model, dice, guests, url
        self.chat, self.history = Operated(graph, database), []
        self.fresh, self.fresh_history = Conversation(graph), []
        self.stays = iter(range(90))

    def pick(self, *, booking=True):
        kind = self.dice.choice([*ERRANDS, "recall", *["booking"] * 2 * booking])
        return Asked(kind, next(self.stays), self.dice.choice(["yes", "yes", "no"]))

    async def ask(self, at=None, asked=None):
        asked = asked or self.pick()
        await self.chat.decide(await self.chat.start(asking(self.guests.question(asked)), at), asked.decision)
        self.history.append(asked)

    async def regenerate(self):
        calls = len(self.model.requests)
        assert not (await self.chat.regenerate()).interrupts
        assert len(self.model.requests) > calls

    async def edit(self):
        kept = self.dice.choice([number for number, asked in enumerate(self.history, 1) if asked.answered])
        count = sum(1 + asked.answered for asked in self.history[:kept])
        ends = (each for each in await self.chat.ancestors() if not each.next)
        at = next(each.config for each in ends if len(each.values["messages"]) == count)
        del self.history[kept:]
        await self.ask(at)

    async def fork(self):
        """From any checkpoint of the last turn."""
        states = await self.chat.ancestors()
        count = len(states[0].values["messages"]) - 1
        inside = [each for each in states[1:] if each.next and len(each.values.get("messages", [])) == count]
        start = self.dice.choice([each for each in inside if each.next != ("__start__",)])
        await self.chat.decide(await self.chat.start(None, start.config), self.history[-1].decision)

    async def copy(self):
        await self.chat.move_to_a_copy()
        await self.ask()

    async def cancel(self):
        asked = self.pick()
        await self.stopped(await self.up_to_its_last_run(asked))
        await self.carry_on(asked)

    async def abandon(self):
        asked, calls = self.pick(booking=False), len(self.model.requests) + self.dice.randint(1, 2)
        self.model.delay = 0.05
        await self.chat.cancel_when(
            asking(self.guests.question(asked)), lambda: len(self.model.requests) >= calls
        )
        self.model.delay = 0
        has_ended = not (await self.chat.state()).next
        self.history.append(Asked(asked.kind, answered=has_ended))
        await self.ask()

    async def rollback(self):
        asked = self.pick()
        given = await self.up_to_its_last_run(asked)
        before = await self.chat.state()
        await self.stopped(given, settles=False)
        await self.chat.saver.adelete_for_runs([self.chat.last_run])
        after = await self.chat.state()
        assert (after.values, after.next, after.interrupts) == (before.values, before.next, before.interrupts)
        await (self.carry_on(asked) if before.interrupts else self.ask())

    async def crash(self):
        """The checkpointer takes only so many more writes, and the process's memory is lost."""
        asked, saver = self.pick(), self.chat.saver
        given, left = await self.up_to_its_last_run(asked), [self.dice.randint(1, 14)]

        def dying(method):
            async def write(config, *more, **options):
                left[0] -= 1
                return await method(config, *more, **options) if left[0] >= 0 else config

            return write

        saver.aput, saver.aput_writes = dying(saver.aput), dying(saver.aput_writes)
        await self.chat.cancel_when(given, lambda: left[0] < 0)
        del saver.aput, saver.aput_writes
        await self.carry_on(asked)

    async def up_to_its_last_run(self, asked):
        """The input of the run to disturb: the question, or the decision on its approval."""
        self.question = self.guests.question(asked)
        self.before = len((await self.chat.state()).values["messages"])
        if asked.kind == "booking" and self.dice.random() < 0.7:
            assert (await self.chat.start(asking(self.question))).interrupts
            return Command(resume=asked.decision)
        return asking(self.question)

    async def stopped(self, given, **options):
        calls, looks = len(self.model.requests) + self.dice.randint(1, 4), [self.dice.randint(0, 25)]

        def is_time():
            looks[0] -= len(self.model.requests) >= calls
            return looks[0] < 0

        await self.chat.cancel_when(given, is_time, **options)

    async def carry_on(self, asked):
        state = await self.chat.state()
        if not state.tasks and len(state.values["messages"]) == self.before:  # it never arrived
            state = await self.chat.start(asking(self.question))
        elif not state.interrupts:
            state = await self.chat.start(None)
        await self.chat.decide(state, asked.decision)
        self.history.append(asked)

    async def compare(self):
        if self.history[: len(self.fresh_history)] != self.fresh_history:
            self.fresh, self.fresh_history = Conversation(self.name), []
        unanswered = []
        for asked in self.history[len(self.fresh_history) :]:
            unanswered.append(self.guests.question(asked))
            if asked.answered:
                if (await self.fresh.run(asking(*unanswered))).interrupts:
                    await self.fresh.resume(asked.decision)
                    self.free_the_room(self.guests.names.pop())
                unanswered = []
        self.fresh_history = list(self.history)
        messages = (await self.chat.state()).values["messages"]
        assert seen(messages) == seen(
            (await self.fresh.graph.aget_state(self.fresh.config)).values["messages"]
        )
        for chart in re.findall(r"/charts/(\w+)", " ".join(message.text for message in messages)):
            assert await load_chart(chart)
        assert all(len(booked(self.url, guest)) <= 1 for guest in self.guests.names)

    def free_the_room(self, guest):
        with psycopg.connect(self.url) as database:
            made = "SELECT reference FROM hotels.bookings WHERE guest = %s"
            database.execute(f"SELECT hotels.cancel(reference, '') FROM ({made}) AS made", [guest])


@pytest.mark.parametrize("seed", range(int(os.getenv("SEQUENCES", "1"))))
@pytest.mark.parametrize("graph", TEAM_GRAPHS)
async def test_a_thread_is_as_an_undisturbed_one_with_its_history(graph, seed, database, model, sample_stack):
    median = BISHAN_MEDIAN.fact_in((await Conversation("react").ask(BISHAN.question)).answer)
    guests = Guests(model, Errand("What was that price again?", closing=f"It was ${median}."))
    dice = random.Random(f"{graph} {seed}")
    sequence = Sequence(graph, database, model, dice, guests, sample_stack.database_url)
    try:
        for operation in ["ask", *dice.sample(OPERATIONS, len(OPERATIONS)), *dice.choices(OPERATIONS, k=4)]:
            print(operation, sequence.history[-1:])
            await getattr(sequence, operation)()
            await sequence.compare()
    finally:
        for guest in guests.names:
            sequence.free_the_room(guest)
