"""What Huddle needs to know from `tools.yaml` without asking Toolbox."""

from dataclasses import dataclass
from functools import cache

import yaml

from huddle.settings import shipped_file

STATUS_TOOL = "data-status"


@dataclass(frozen=True)
class ToolEntry:
    source: str
    raw_sql: bool


@dataclass(frozen=True)
class ToolboxConfig:
    tools: dict[str, ToolEntry]
    toolsets: dict[str, list[str]]

    def reads_sales(self, name: str) -> bool:
        status = self.tools.get(STATUS_TOOL)
        return status is not None and self.tools[name].source == status.source


@cache
def toolbox_config() -> ToolboxConfig:
    documents = [
        document for document in yaml.safe_load_all(shipped_file("tools.yaml").read_bytes()) if document
    ]
    return ToolboxConfig(
        tools={
            document["name"]: ToolEntry(document["source"], document["type"] == "postgres-execute-sql")
            for document in documents
            if document["kind"] == "tool"
        },
        toolsets={
            document["name"]: document["tools"] for document in documents if document["kind"] == "toolset"
        },
    )
