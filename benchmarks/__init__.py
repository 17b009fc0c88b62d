"""Run each as `python -m benchmarks.NAME`. None reaches a hosted service."""

import os

from tests.support.offline import offline_environment

os.environ.update({name: value for name, value in offline_environment().items() if name != "HUDDLE_DATA"})
