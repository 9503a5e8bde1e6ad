"""A pytest plugin for other platforms: it picks the solvers' tests, and skips each that needs a missing package."""

import builtins
import os
import platform
from importlib.metadata import version

import pytest

# Files are left out by name, so that a new test of a solver runs everywhere without being listed.
OTHER_SUBJECTS = (
    "cells",
    "cli",
    "closed_loop",
    "compare",
    "detection",
    "dimension",
    "docs",
    "embed",
    "files",
    "folder",
    "frames",
    "gan",
    "generate",
    "gpu",
    "image",
    "inspect",
    "model_files",
    "nn",
    "pages",
    "rule",
    "same_table",
    "schema",
    "spelled_text",
    "tensors",
)


def pytest_report_header():
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scipy"))
    return f"{platform.machine()}: {versions}"


def pytest_ignore_collect(collection_path):
    """Files that are named on the command line are never asked about."""
    return collection_path.name.removeprefix("test_").startswith(OTHER_SUBJECTS) or None


def pytest_collection_modifyitems(items):
    """The examples cover every subject."""
    items[:] = [item for item in items if "examples" not in item.name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Some of monge's own modules need PyTorch."""
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        pytest.skip("torch is not installed")


class Missing:
    """Stands for a package that is not installed. A test is skipped when it uses one, not when its file imports one."""

    def __init__(self, package):
        self._package = package

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest looks for fixtures among a module's globals
            raise AttributeError(name)
        return self()

    def __call__(self, *args, **kwargs):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip(f"{self._package} is not installed")
        return self


def pytest_runtest_setup(item):
    """Skip a test with a parameter that a missing package should have made."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    for parameter in parameters:
        if isinstance(parameter, Missing):
            pytest.skip(f"{parameter._package} is not installed")


def pytest_configure(config):
    # A call that the newest versions deprecate is one that the next will refuse.
    config.addinivalue_line("filterwarnings", r"error::DeprecationWarning:monge\.")
    real_import = builtins.__import__

    def import_or_stand_in(name, globals=None, locals=None, fromlist=(), level=0):
        try:
            return real_import(name, globals, locals, fromlist, level)
        except ModuleNotFoundError as error:
            if not (globals or {}).get("__name__", "").startswith("test_"):
                raise
            return Missing(error.name)

    builtins.__import__ = import_or_stand_in
