"""The project's `checked.yaml`: examples whose calls a person has checked, indexed by their words."""

import io
import logging
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from huddle.middleware.blanks import words_of
from huddle.middleware.examples import Checked
from huddle.result import leaves
from huddle.settings import project_file
from huddle.typed_yaml import file_version, read_nodes

logger = logging.getLogger(__name__)

FILE_NAME = "checked.yaml"
_HEADER = "# Questions whose calls a person has checked. `huddle checked` runs them all.\n"
_OF_A_KIND = 3  # entries that differ only in their values, of which any one would do
_STEM = 5


@dataclass
class CheckedFile:
    entries: list[Checked] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one for each entry that could not be read

    def in_the_words_of(self, question: str) -> list[Checked]:
        """The entries that have exactly a question's words, or else those that might with other values."""
        words = key_of(question)
        if exact := self._by_words.get(words):
            return exact[-1:]
        asked = set(words)
        return [each for fixed, kind in self._kinds if fixed <= asked for each in kind]

    def sharing_words(self, question: str, most: int) -> list[Checked]:
        """The entries that have the most rare words in common with a question."""
        scores: Counter[int] = Counter()
        for stem in _stems(question):
            places = self._by_stem.get(stem, [])
            scores.update(dict.fromkeys(places, math.log(1 + len(self.entries) / (len(places) or 1))))
        return [self.entries[place] for place, _ in scores.most_common(most)]

    @cached_property
    def _by_words(self) -> dict[tuple[str, ...], list[Checked]]:
        found = defaultdict(list)
        for each in self.entries:
            found[key_of(each.question)].append(each)
        return dict(found)

    @cached_property
    def _kinds(self) -> list[tuple[frozenset[str], list[Checked]]]:
        """Entries by the words that cannot be a blank, since their calls do not have them."""
        found: dict[tuple[frozenset[str], str], list[Checked]] = defaultdict(list)
        for each in (entries[-1] for entries in self._by_words.values()):
            call = " ".join([each.sql, *leaves(each.arguments)])
            in_call = set(key_of(call))
            fixed = frozenset(
                word for word in key_of(each.question) if word not in in_call and not word[0].isdigit()
            )
            found[fixed, re.sub(r"'[^']*'|\d+", "", call)].append(each)
        return [(fixed, kind[:_OF_A_KIND]) for (fixed, _), kind in found.items()]

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for place, each in enumerate(self.entries):
            for stem in _stems(each.question):
                found[stem].append(place)
        return dict(found)


def key_of(question: str) -> tuple[str, ...]:
    """A question's words, without case or punctuation."""
    return tuple(word.key for word in words_of(question))


_loaded: dict[Path, tuple[object, CheckedFile]] = {}


def load_checked() -> CheckedFile:
    """The project's entries, read again when the file has changed. A broken one is skipped with a warning."""
    if not (path := project_file(FILE_NAME)):
        return CheckedFile()
    if path not in _loaded or _loaded[path][0] != file_version(path):
        _loaded[path] = file_version(path), read_checked(path)
        for problem in _loaded[path][1].problems:
            logger.warning("%s It is skipped.", problem)
    return _loaded[path][1]


def read_checked(path: Path) -> CheckedFile:
    found = CheckedFile()
    try:
        root = read_nodes(path)
    except (ValueError, OSError) as error:
        return CheckedFile(problems=[f"{str(error).rstrip('.')}."])
    if root and not isinstance(root, yaml.SequenceNode):
        return CheckedFile(
            problems=[f"{path}: line 1: write a list, each entry starting with `- question:`."]
        )
    for node in root.value if root else []:
        line = node.start_mark.line + 1
        try:
            fields = yaml.constructor.SafeConstructor().construct_document(node)
            found.entries.append(Checked.model_validate({**_without_dates(fields), "line": line}))
        except ValidationError as error:
            last = error.errors()[-1]
            problem = ": ".join(map(str, [*last["loc"], last["msg"].removeprefix("Value error, ")]))
            found.problems.append(f"{path}: line {line}: {problem}.")
        except (yaml.YAMLError, TypeError, ValueError):
            found.problems.append(f"{path}: line {line}: write the entry as `- question: ...`.")
    return found


def with_entry(text: str, entry: Checked) -> str:
    """A file's text with an entry added, in place of any for the same question. The rest stays as it is."""
    editor, output = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 100_000
    fields = entry.model_dump(exclude_defaults=True, exclude={"line"})
    fields = {name: fields[name] for name in ("question", "specialist") if name in fields} | fields
    listed = editor.load(text)
    same = [
        each
        for each in (listed if isinstance(listed, list) else [])
        if isinstance(each, dict) and key_of(str(each.get("question"))) == key_of(entry.question)
    ]
    if same:
        for name in {"tool", "arguments", "sql", "sentence", "chart"} & same[-1].keys() - fields.keys():
            del same[-1][name]
        same[-1].update(fields)
    elif listed is None or (listed and not listed.fa.flow_style()):
        editor.dump(CommentedSeq([fields]), output)
        indent = " " * (listed.lc.col if listed else 0)
        added = "".join(indent + line for line in output.getvalue().splitlines(keepends=True))
        return f"{(text.rstrip() or _HEADER.rstrip())}\n{added}"
    else:  # written in brackets, as an emptied file's `[]` is
        listed.fa.set_block_style()
        listed.append(fields)
    editor.dump(listed, output)
    return output.getvalue()


def _without_dates(value: Any) -> Any:
    """YAML reads `2025-03-01` as a date, where a tool takes text."""
    if isinstance(value, dict):
        return {name: _without_dates(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_dates, value))
    return value.isoformat() if hasattr(value, "isoformat") else value


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in key_of(text)}
