"""Turn `key=value` into the arguments that a tool's schema asks for."""

import json
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from huddle.cli.terminal import Refusal


def parameters(tool: BaseTool) -> dict[str, dict[str, Any]]:
    schema = convert_to_openai_function(tool)["parameters"]
    return {
        name: {
            "types": [
                kind["type"] for kind in field.get("anyOf", [field]) if kind.get("type", "null") != "null"
            ],
            "required": name in schema.get("required", []),
            "description": " ".join(field.get("description", "").split()),
            **({"choices": field["enum"]} if "enum" in field else {}),
        }
        for name, field in schema.get("properties", {}).items()
    }


def typed_arguments(tool: BaseTool, given: dict[str, str]) -> dict[str, Any]:
    known = parameters(tool)
    if unknown := [name for name in given if name not in known]:
        raise Refusal(f"{tool.name} has no parameter {unknown[0]!r}. It takes: {', '.join(known) or 'none'}.")
    if missing := [name for name in known if known[name]["required"] and name not in given]:
        raise Refusal(f"{tool.name} needs {' '.join(f'{name}=...' for name in missing)}")
    return {name: _typed(text, known[name]["types"]) for name, text in given.items()}


def _typed(text: str, types: list[str]) -> Any:
    """Where text is allowed it stays text, so that `block=100` and `code=[1]` arrive as they were typed."""
    if "string" in types and not ("array" in types and text.startswith("[")):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text  # the tool says what is wrong with it
