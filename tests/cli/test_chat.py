import json
import os
import pty
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.bookings import booked, booking_errand
from tests.support.chat import Failure
from tests.support.errands import GREETING, HOUSE
from tests.support.playbook import Playbook

# A terminal sends Ctrl-C only to the session that it controls.
IN_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.unread = descriptor, b""

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def expect(self, text):
        deadline = time.monotonic() + 90
        while text.encode() not in self.unread:
            assert time.monotonic() < deadline, self.unread.decode(errors="replace")
            if select.select([self.descriptor], [], [], 0.1)[0]:
                self.unread += os.read(self.descriptor, 65536)
        self.unread = self.unread.partition(text.encode())[2]


@contextmanager
def in_terminal(folder, environment, *arguments):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", IN_TERMINAL, Path(sys.executable).with_name("huddle"), *arguments]
    process = subprocess.Popen(command, stdin=theirs, cwd=folder, env={**environment, "TERM": "xterm"})
    os.close(theirs)
    try:
        yield Terminal(ours), process
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def test_ctrl_c_and_an_approval_in_a_real_terminal(huddle, model, sample_stack, tmp_path):
    errand = booking_errand("Terry Minal")
    model.brain, model.delay = Playbook(errand, HOUSE), 600
    with in_terminal(tmp_path, os.environ, "chat") as (terminal, process):
        terminal.expect("you> ")
        terminal.type(HOUSE.question + "\n")
        while not model.busy:
            terminal.expect("Thinking")
        terminal.type("\x03")
        terminal.expect("Stopped.")
        terminal.expect("you> ")

        model.delay = 0
        terminal.type(errand.question + "\napprove\n")  # typed ahead, so it approves nothing
        terminal.expect("Approval needed")
        terminal.expect("[r]eject? ")
        assert not model.busy
        terminal.type("e\n\n\n1\n\n")
        terminal.expect("is confirmed now")
        assert booked(sample_stack.database_url, "Terry Minal") == [(1, "confirmed")]
        assert HOUSE.question in model.requests[-1].text

        terminal.expect("you> ")
        terminal.type("\x04")
        assert process.wait(30) == 0


def test_a_script_shares_one_thread_and_outlives_a_failure(huddle, model, tmp_path):
    model.script("First.", Failure(402), "Third.")
    arguments = ["--graph", "react", "--team", "web", "--json", "--output", tmp_path / "chat.md"]
    result = huddle("chat", *arguments, typed="\ufeffOne\r\n\r\nTwo\r\nThree")
    assert result.exit_code == 1
    assert [json.loads(line)["answer"] for line in result.stdout.splitlines()] == ["First.", "Third."]
    assert "First." in model.requests[-1].text
    assert (tmp_path / "chat.md").read_text() == "## One\n\nFirst.\n\n## Three\n\nThird.\n"


def test_exit_leaves(huddle, person, model):
    result = huddle("chat", "--team", "web,python", typed=f"{GREETING.question}\n/exit\nNever asked\n")
    assert (result.exit_code, result.stdout, len(model.requests)) == (0, GREETING.closing + "\n", 1)
