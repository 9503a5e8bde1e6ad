"""The API reference has every public name, its docstrings are complete, and all examples run."""

import doctest
import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import griffe
import numpy as np
import pytest
import torch

import monge
import monge.comparison
import monge.generate

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
API = {page: text for page, text in PAGES.items() if page.startswith("docs/reference/api/")}
ENTRY = re.compile(r"^::: (\S+)(?:\n +options:\n +members: \[(.*)\])?", re.M)
MEMBERS = {name: re.findall(r"\w+", members) for text in API.values() for name, members in ENTRY.findall(text)}
RECURRING = {"progress", "reading"}  # the reference's first page describes them


def exported(module):
    values = {name: getattr(module, name) for name in module.__all__}
    return {name: value for name, value in values.items() if not inspect.ismodule(value)}


PUBLIC = exported(monge) | exported(monge.generate) | exported(monge.nn) | exported(monge.compat)
IMPORTED = PUBLIC | exported(monge.comparison) | {"np": np, "torch": torch}


def text_of(value):
    return inspect.cleandoc(value.__doc__ or "")


def methods_of(name):
    members = {member: getattr(resolve_name(name), member) for member in MEMBERS[name]}
    return {member: value for member, value in members.items() if callable(value)}


def arguments_of(value):
    return set(inspect.signature(value).parameters) - {"self"}


def is_called_by_users(value):
    """Users make costs and PyTorch's modules, but neither results nor errors."""
    return not inspect.isclass(value) or value.__module__.startswith(("monge.costs", "monge.nn"))


def described_arguments(value):
    """Those under Args, which must all be in the signature; or, in a short docstring, those that it quotes."""
    sections = griffe.Docstring(text_of(value)).parse("google", warn_missing_types=False)
    entries = [entry.name for each in sections if each.kind.value == "parameters" for entry in each.value]
    names = re.findall(r"\w+", " ".join(entries))
    assert len(names) == len(set(names))
    assert set(names) <= arguments_of(value)
    quoted = re.findall(r"`(.*?)`", text_of(value).partition("Example:")[0])
    return set(names or re.findall(r"\w+", " ".join(quoted)))


def run_examples(text, name, names):
    test = doctest.DocTestParser().get_doctest(text.replace("```", ""), dict(names), name, name, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert tried > failed == 0


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty folder, and one thread: on tiny networks, PyTorch's threads only wait for each other."""
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_the_reference_has_every_public_name():
    listed = list(map(resolve_name, MEMBERS))
    assert [name for name, value in (PUBLIC | exported(monge.comparison)).items() if value not in listed] == []


@pytest.mark.parametrize("name", [name for name in MEMBERS if is_called_by_users(resolve_name(name))])
def test_arguments_and_errors_are_described(name):
    value = resolve_name(name)
    assert arguments_of(value) <= described_arguments(value)
    assert re.search(r"[A-Z]\w+Error\b", " ".join(map(text_of, [value, *methods_of(name).values()])))


@pytest.mark.parametrize("name", [name for name in MEMBERS if MEMBERS[name]])
def test_methods_are_described_and_shown(name):
    page = next(text for text in API.values() if f"::: {name}\n" in text)
    examples = page + text_of(resolve_name(name))
    described = set(RECURRING)
    for member, method in methods_of(name).items():
        described |= described_arguments(method)  # a later method need not repeat them
        assert text_of(method), member
        assert arguments_of(method) <= described, member
        assert member == "forward" or f".{member}(" in examples, member


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name):
    value = PUBLIC[name]
    members = vars(value).values() if inspect.isclass(value) else []
    assert ">>> " in text_of(value)
    texts = [text_of(each) for each in (value, *members) if callable(each) or isinstance(each, property)]
    run_examples("\n\n".join(texts), name, IMPORTED)


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if ">>> " in text])
def test_page_examples(page):
    run_examples(PAGES[page], page, IMPORTED if page in API else {})
