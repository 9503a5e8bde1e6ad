"""The rule file: versioned JSON that a person can read and edit."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monge.files.write import check_outputs, replacing
from monge.structure.rules import Rule, from_json

FORMAT, VERSION = "monge rules", 1
_WIDTH = 100


def write_rules(path: Path, rules: list[Rule], types: Mapping[str, str]) -> None:
    used = {name for rule in rules for name in rule.columns}
    columns = {name: kind for name, kind in types.items() if name in used}
    content = {"format": FORMAT, "version": VERSION, "columns": columns, "rules": [rule.to_json() for rule in rules]}
    check_outputs([path], [])
    with replacing(path) as scratch:
        scratch.write_text(_laid_out(content) + "\n", "utf-8")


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


def read_rules(path: Path) -> tuple[list[Rule], dict[str, str]]:
    remedy = "Write one with `monge inspect FILE --save rules.json`."
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error}), so it is no rule file. {remedy}") from error
    shape = {"version": int, "columns": dict, "rules": list}
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is no rule file. {remedy}")
    if isinstance(content.get("version"), int) and content["version"] > VERSION:
        raise ValueError(f"{path} has version {content['version']}, and this monge reads {VERSION}. Upgrade monge.")
    if lacking := [key for key, kind in shape.items() if not isinstance(content.get(key), kind)]:
        raise ValueError(f"{path} is damaged: it lacks its {lacking[0]!r}. {remedy}")

    rules = []
    for number, fields in enumerate(content["rules"], 1):
        try:
            rules.append(from_json(fields))
            str(rules[-1]), rules[-1].columns
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"It lacks or misspells {error}." if isinstance(error, KeyError) else f"{error}".rstrip(".") + "."
            raise ValueError(f"{path}, rule {number}: {textwrap.shorten(cause, 400)} Correct or remove it.") from error
    return rules, {name: str(kind) for name, kind in content["columns"].items()}
