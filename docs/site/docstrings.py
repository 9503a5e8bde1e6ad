"""How griffe reads monge's docstrings for the API reference."""

import re

import griffe

SEVERAL_NAMES = re.compile(r"(?<=^    )\w+(, \w+)+:", re.M)  # as in "x, y: Points."


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_) -> None:
        """Griffe wants the plural heading over doctests, and takes what follows a space in an entry for its type."""
        if obj.docstring:
            text = re.sub(r"^Example:$", "Examples:", obj.docstring.value, flags=re.M)
            obj.docstring.value = SEVERAL_NAMES.sub(lambda names: names[0].replace(" ", "\N{NO-BREAK SPACE}"), text)

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_) -> None:
        """The comment after a field describes it."""
        if not attr.docstring and attr.parent.is_class:
            comment = attr.lines_collection[attr.filepath][attr.endlineno - 1].partition("  # ")[2]
            attr.extra["monge"]["comment"] = comment[:1].upper() + comment[1:] + "." if comment else ""

    def on_class_members(self, *, cls: griffe.Class, **_) -> None:
        """A class that lists no arguments is a result: show its fields, and not its constructor."""
        if not cls.docstring or "Args:" in cls.docstring.value:
            return
        cls.members.pop("__init__", None)
        cls.decorators = []  # or griffe would write a dataclass's constructor
        if "Attributes:" in cls.docstring.value:
            return
        fields = [each for each in cls.attributes.values() if each.annotation and "property" not in each.labels]
        entries = "".join(f"\n    {each.name}: {each.extra['monge'].get('comment', '')}" for each in fields)
        if entries:
            text, heading, examples = cls.docstring.value.partition("\n\nExamples:")
            cls.docstring.value = f"{text}\n\nAttributes:{entries}{heading}{examples}"
