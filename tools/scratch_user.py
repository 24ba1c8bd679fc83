"""A temporary HOME and a clean environment for the tools, which have no pytest fixtures."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.support.rig import clean_environment


@contextmanager
def scratch_user(**variables):
    """Provide a temporary HOME, with a clean environment."""
    with tempfile.TemporaryDirectory() as folder:
        user = Path(folder).resolve()
        with mock.patch.dict(os.environ, clean_environment(user) | variables, clear=True):
            yield user
