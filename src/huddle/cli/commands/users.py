"""`huddle users` and `huddle usage`."""

from pathlib import Path
from typing import Annotated

import typer

from huddle.cli.commands.chat import Json, split_pairs
from huddle.cli.terminal.console import Loop, Refusal, as_json, one_line


def users(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME] | add NAME [ATTRIBUTE=VALUE]...", help="One user to show, or one to add."
        ),
    ] = None,
    role: Annotated[str, typer.Option(metavar="NAME", help="Of the user to add.")] = "",
) -> None:
    """Show what each user can see and why, or add one with a new key."""
    from huddle.cli.terminal.users import add_user, describe_user
    from huddle.sql.access import checked_users
    from huddle.users import Viewer

    match words or []:
        case ["add", name, *pairs]:
            fields = ({"role": role} if role else {}) | split_pairs(pairs)
            key = add_user(Path.cwd(), name, fields)
            typer.echo(
                f"The key of {one_line(name)} is {key}\nIt is in .env. Restart the server to let it in.\n"
            )
            shown = [name]
        case [] | [_]:
            shown = words or []
        case _:
            raise Refusal("Give one name, or: huddle users add NAME --role ROLE")
    if not (file := checked_users()):
        raise Refusal(
            "This project has no users.yaml, so every key sees everything. "
            "Start one with: huddle users add NAME --role admin"
        )
    for name in shown or file.users:
        for line in describe_user(Viewer.listed(name, file)):
            typer.echo(line)
    from huddle.settings import get_settings

    for name in dict.fromkeys(user for user, _ in get_settings().users_and_keys() if user not in file.users):
        typer.echo(f"{one_line(name)} has a key but is not listed, and gets nothing.")


def usage(
    days: Annotated[int, typer.Option(min=1, max=36_500, help="How many days, up to today.")] = 30,
    user: Annotated[str, typer.Option(metavar="NAME", help="Only this user.")] = "",
    json: Json = False,
) -> None:
    """Show turns, tokens, cost and failures, by user and day."""
    from huddle.cli.terminal.display import Display
    from huddle.cli.terminal.tool_call import show_rows
    from huddle.database.usage import usage_by_day
    from huddle.stack import running_stack

    with Loop() as loop:
        loop.hold(running_stack(fill=False))
        found = loop.run(usage_by_day(days, user))
    if json:
        return print(as_json([each._asdict() | {"day": str(each.day)} for each in found]))
    if not found:
        return print("Nothing is on record. Usage is kept for the users of users.yaml.")
    show_rows([each.row() for each in found], Display().out)
