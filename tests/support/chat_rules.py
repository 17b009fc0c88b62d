"""The rules that Chat Completions servers enforce, taking the strictest of each."""

import json
import re

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def broken_rule(body):
    """The first rule that a request breaks, or None."""
    tools = body.get("tools")
    if tools == [] or ("tool_choice" in body and not tools):
        return "tools must not be empty, and tool_choice needs tools"
    names = [tool["function"]["name"] for tool in tools or []]
    if len(set(names)) < len(names) or not all(map(NAME.fullmatch, names)):
        return f"bad tool names: {names}"
    luna = body["model"].startswith("gpt-6-luna")
    if luna and tools and body.get("reasoning_effort") != "none":
        return "this model takes tools only with reasoning_effort=none"
    if not luna and "reasoning_effort" in body:
        return "this model does not take reasoning_effort"
    if "temperature" in body:
        return "temperature is not supported"
    if body["messages"][-1]["role"] not in ("user", "tool"):
        return "the last message must be a user or tool message"
    return _broken_history(body["messages"])


def _broken_history(messages):
    waiting, seen = [], set()
    for message in messages:
        if "name" in message and not NAME.fullmatch(message["name"]):
            return f"bad message name: {message['name']}"
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool message has no call"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            return "a tool call has no result"
        if message.get("tool_calls") == []:
            return "tool_calls must not be empty"
        if not message.get("content") and not message.get("tool_calls"):
            return "a message is empty"
        for call in message.get("tool_calls", []):
            if (
                not 0 < len(call["id"]) <= 40
                or call["id"] in seen
                or not NAME.fullmatch(call["function"]["name"])
            ):
                return f"bad tool call: {call}"
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                return "tool call arguments are not JSON"
            seen.add(call["id"])
            waiting.append(call["id"])
    return "a tool call has no result" if waiting else None
