"""The former name of `python -m tools.generated`."""

import runpy

runpy.run_module("tools.generated", run_name="__main__")
