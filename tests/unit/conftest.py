import os
from unittest import mock

import pytest
from integration_support import attempt, install, toy  # noqa: F401

from lineage_compat._integrations.activity import set_current_attempt
from lineage_compat._safety.guard import RAISE_ERRORS_VARIABLE


@pytest.fixture(autouse=True)
def _internal_errors_are_raised(monkeypatch):
    monkeypatch.setenv(RAISE_ERRORS_VARIABLE, "1")


@pytest.fixture(autouse=True)
def _no_attempt_outlasts_its_test():
    """Many tests leave an attempt running, as a killed task does."""
    with mock.patch.dict(os.environ):
        yield
    set_current_attempt(None)
