"""The manual's code blocks, so that tests can run what readers would."""

import re

from tests.support.offline import REPOSITORY


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (REPOSITORY / page).read_text(), re.S | re.M)
