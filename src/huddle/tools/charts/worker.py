"""The drawing process. vl-convert holds the GIL, so in a thread it would still stop every run."""

import base64
import os
from typing import Any

import vl_convert

from huddle.tools.workers import Reply, serve


def _draw(spec: dict[str, Any]) -> Reply:
    try:
        png = vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])
    except ValueError as error:
        return {"error": f"The chart could not be drawn ({str(error)[:300]})."}
    return {"result": base64.b64encode(png).decode()}


if __name__ == "__main__":
    os.nice(5)  # when cores are short, the server's runs go first
    serve(lambda _: _draw)
