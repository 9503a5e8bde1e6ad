"""The rule file: versioned JSON that a person can read and edit."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from monge.errors import InputError
from monge.files.write import write_text
from monge.structure.rules import Rule, from_json
from monge.table.column import Kind

FORMAT, VERSION = "monge rules", 1
_WIDTH = 100


def write_rules(path: Path, rules: list[Rule], types: Mapping[str, Kind]) -> None:
    content = {
        "format": FORMAT,
        "version": VERSION,
        "columns": dict(types),
        "rules": [rule.to_json() for rule in rules],
    }
    write_text(path, _laid_out(content) + "\n")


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
    remedy = "Write one with `monge inspect FILE --save rules.json`."
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}), so it is no rule file. {remedy}") from error
    shape = {"version": int, "columns": dict, "rules": list}
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is no rule file. {remedy}")
    if isinstance(content.get("version"), int) and content["version"] > VERSION:
        raise InputError(f"{path} has version {content['version']}, and this monge reads {VERSION}. Upgrade monge.")
    if lacking := [key for key, kind in shape.items() if not isinstance(content.get(key), kind)]:
        raise InputError(f"{path} is damaged: it lacks its {lacking[0]!r}. {remedy}")

    for name, kind in content["columns"].items():
        if kind not in get_args(Kind):
            raise InputError(f"{path} gives column {name!r} the type {kind!r}. Use one of {', '.join(get_args(Kind))}.")

    rules = []
    for number, fields in enumerate(content["rules"], 1):
        try:
            rules.append(from_json(fields))
            text = str(rules[-1])
            if unlisted := [name for name in rules[-1].columns if name not in content["columns"]]:
                raise InputError(f'{text} uses {unlisted[0]!r}, which has no type under "columns"')
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"It lacks or misspells {error}." if isinstance(error, KeyError) else f"{error}".rstrip(".") + "."
            raise InputError(f"{path}, rule {number}: {textwrap.shorten(cause, 400)} Correct or remove it.") from error
    return rules, content["columns"]
