"""Read a dbt project's files, or a folder of MetricFlow's YAML."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from huddle.connect.dbt.spec import Document, Entry, Metric, Model, NotTaken, Source
from huddle.settings import read_text
from huddle.typed_yaml import MAX_FILE_BYTES

_PATHS = {"model-paths": "models", "seed-paths": "seeds", "snapshot-paths": "snapshots"}
_PATHS |= {"docs-paths": "docs", "macro-paths": "macros", "analysis-paths": "analyses"}
_BLOCK = re.compile(r"{%-?\s*docs\s+(\w+)\s*-?%}(.*?){%-?\s*enddocs\s*-?%}", re.S)
_DOC = re.compile(r"""{{-?\s*doc\(\s*['"](\w+)['"]\s*\)\s*-?}}""")
_ALIAS = re.compile(r"""{{-?\s*config\s*\([^}]*?\balias\s*=\s*['"]([^'"]+)['"]""")


@dataclass
class DbtProject:
    models: dict[str, Model] = field(default_factory=dict)  # with seeds and snapshots
    sources: list[Source] = field(default_factory=list)
    semantic_models: list[Model] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    saved_queries: list[Entry] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    docs: dict[str, str] = field(default_factory=dict)

    def described(self, entry: Entry) -> str:
        """An entry's description on one line, with its doc() blocks filled in."""
        text = _DOC.sub(lambda found: self.docs.get(found[1], found[0]), entry.description)
        if missing := _DOC.search(text):
            raise NotTaken(f"there is no docs block named {missing[1]}")
        if "{{" in text or "{%" in text:
            raise NotTaken("it uses Jinja other than doc()")
        return " ".join(text.split())

    def add(self, document: Document) -> None:
        for model in (*document.models, *document.seeds, *document.snapshots):
            if model.is_enabled:
                self.models[model.name] = model
                if alias := model.config.get("alias"):
                    self.aliases.setdefault(model.name, str(alias))
                own = model.semantic_model
                if own is True or (isinstance(own, dict) and own.get("enabled", True)):
                    self._add_inline(model)
        self.sources += [each for each in document.sources if each.is_enabled]
        semantic = [*document.semantic_models, document.semantic_model]
        self.semantic_models += [each for each in semantic if each and each.is_enabled]
        self.metrics += [each for each in (*document.metrics, document.metric) if each and each.is_enabled]
        self.saved_queries += filter(None, [*document.saved_queries, document.saved_query])

    def _add_inline(self, model: Model) -> None:
        """Add a semantic model that is written inside a model, as if it stood alone."""
        for column in model.columns:
            for element, listed in ((column.entity, model.entities), (column.dimension, model.dimensions)):
                if element:
                    own = {"name": element.name or column.name, "expr": column.name}
                    listed.append(element.model_copy(update=own | {"time_granularity": column.granularity}))
        metrics = [each for each in model.metrics if each.is_enabled]
        measures = [each.model_copy(update={"create_metric": True}) for each in metrics if each.agg]
        self.metrics += [each for each in metrics if not each.agg]
        self.semantic_models.append(
            model.model_copy(
                update={"model": f"ref('{model.name}')", "measures": measures, "description": ""}
            )
        )


def read_project(path: Path) -> DbtProject:
    """Raises ValueError, with the file and the place, for what cannot be read."""
    folder = path.parent if path.name == "dbt_project.yml" and path.is_file() else path
    if not folder.is_dir():
        raise ValueError(f"dbt: {path} is not a folder. Give --dbt the one that holds dbt_project.yml.")
    project = DbtProject()
    for file in _files(folder):
        if file.suffix == ".md":
            project.docs |= dict(_BLOCK.findall(read_text(file, MAX_FILE_BYTES)))
        elif file.suffix == ".sql" and (alias := _ALIAS.search(file.read_text("utf-8", "replace"))):
            project.aliases[file.stem] = alias[1]
        for document in _documents(file) if file.suffix in (".yml", ".yaml") else ():
            try:
                project.add(Document.model_validate(document))
            except ValidationError as error:
                first = error.errors()[0]
                raise ValueError(": ".join(map(str, [file, *first["loc"], first["msg"]]))) from None
    if not (project.models or project.sources or project.semantic_models or project.metrics):
        raise ValueError(f"dbt: no YAML file in {folder} describes a model, a source or a metric.")
    return project


def _files(folder: Path) -> list[Path]:
    folders = [folder]
    if (settings := folder / "dbt_project.yml").is_file():
        given, folders = next(iter(_documents(settings)), {}), []
        for setting, usual in _PATHS.items():
            if not isinstance(listed := given.get(setting) or [usual], list):
                raise ValueError(f"{settings}: {setting}: give a list of folders")
            folders += [folder / str(each) for each in listed]
    files = sorted({file for each in folders for file in each.rglob("[!.]*") if file.is_file()})
    if folders == [folder] and (inner := [each for each in files if each.name == "dbt_project.yml"]):
        raise ValueError(f"dbt: {folder} has no dbt_project.yml. Did you mean {inner[0].parent}?")
    return files


def _documents(file: Path) -> list[dict[str, Any]]:
    try:
        documents = list(filter(None, yaml.safe_load_all(read_text(file, MAX_FILE_BYTES))))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{file}: line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError(f"{file}: it holds a control character, or is nested too deeply") from None
    if not all(isinstance(each, dict) for each in documents):
        raise ValueError(f"{file}: it should hold settings such as `models:` or `metrics:`")
    return documents
