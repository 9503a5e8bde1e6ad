"""The rule file: versioned JSON that a person can read and edit."""

import json
import textwrap
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from monge.errors import InputError
from monge.files.write import write_text
from monge.structure.rules import Rule, from_json
from monge.structure.rules.reading import check_keys
from monge.table.column import Kind

FORMAT = "monge rules"
VERSION = 2
_WIDTH = 100


def write_rules(path: Path, rules: list[Rule], types: Mapping[str, Kind]) -> None:
    spelled = [rule.to_json() for rule in rules]
    version = VERSION if any(map(_needs_version_2, spelled)) else 1  # so that older releases read all that they can
    content = {"format": FORMAT, "version": version, "columns": dict(types), "rules": spelled}
    write_text(path, _laid_out(content) + "\n")


def _needs_version_2(fields: dict[str, Any]) -> bool:
    """Version 2 added groups of flags, sentinels, dates as digits, and rules without their values."""
    lacks_values = [] in (fields.get("entries"), fields.get("values")) or ("step" in fields and "start" not in fields)
    return lacks_values or fields["kind"] == "one-hot" or "sentinels" in fields or "date_digits" in fields


def _laid_out(value: Any) -> str:
    """JSON with each part that is short on one line."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if len(line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        items = [f"{_laid_out(key)}: {_laid_out(item)}" for key, item in value.items()]
    else:
        items = [_laid_out(item) for item in value]
    return line[0] + "\n  " + ",\n".join(items).replace("\n", "\n  ") + "\n" + line[-1]


def read_rules(path: Path) -> tuple[list[Rule], dict[str, Kind]]:
    content = _read_content(path)
    for name, kind in content["columns"].items():
        if kind not in get_args(Kind):
            raise InputError(f"{path} gives column {name!r} the type {kind!r}. Use one of {', '.join(get_args(Kind))}.")
    rules = []
    for number, fields in enumerate(content["rules"], 1):
        try:
            rules.append(from_json(fields))
            _check_columns(rules[-1], content["columns"])
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"It lacks {error}" if isinstance(error, KeyError) else textwrap.shorten(str(error), 400)
            cause += "" if cause.endswith((".", "?")) else "."
            raise InputError(f"{path}, rule {number}: {cause} Correct or remove it.") from error
    return rules, content["columns"]


def _read_content(path: Path) -> dict[str, Any]:
    remedy = "Write one with `monge inspect FILE --save rules.json`."
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}), so it is no rule file. {remedy}") from error
    if not isinstance(content, dict) or FORMAT not in content.values():
        raise InputError(f"{path} is no rule file. {remedy}")
    if isinstance(content.get("version"), int) and content["version"] > VERSION:
        raise InputError(f"{path} has version {content['version']}, and this monge reads {VERSION}. Upgrade monge.")
    shape = {"format": str, "version": int, "columns": dict, "rules": list}
    try:
        check_keys(content, shape)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if lacking := [key for key, kind in shape.items() if not isinstance(content.get(key), kind)]:
        raise InputError(f"{path} is damaged: it lacks its {lacking[0]!r}. {remedy}")
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"the key {repeated[0]!r} stands twice")
    return dict(pairs)


def _check_columns(rule: Rule, types: dict[str, Kind]) -> None:
    text = str(rule)
    if not rule.columns:
        raise InputError(f"{text} names no column.")
    for name in filter(None, (*rule.columns, rule.target)):
        if name not in types:
            raise InputError(f'{text} uses {name!r}, which has no type under "columns".')
        if rule.is_arithmetic and types[name] == "text":
            raise InputError(f'{text} needs numbers or times, and {name!r} is text under "columns".')
