import re
from typing import Annotated, Literal

import pytest
from attrs import Factory, frozen

from egraph_backend import InputError
from egraph_backend.support.files import TextFile
from egraph_backend.support.schema import Document, between


@frozen
class Item:
    size: Annotated[int, between(1, 4)]
    kind: Literal["s", "v"] = "s"


@frozen
class Schema:
    items: list[Item] = Factory(list)
    names: dict[str, list[str]] = Factory(dict)


def read(name, text):
    return (Document.toml if name == "toml" else Document.json)(TextFile(name, text)).read(Schema)


def test_json_as_other_programs_write_it():
    text = '\ufeff{"note": 1, "names": null, "items": [{"size": 2.0, "kind": null}]}'
    assert read("json", text) == Schema([Item(2)])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("json", '{"items": [\n{"size": 1},\n{"size":\n5}]}', "json:4: `items[1].size` must be from 1 to 4, not 5"),
        ("json", '{"x": "\\"items\\": [}",\n"items": [\n{}]}', "json:3: `items[0]` lacks `size`"),
        ("json", '{"items": [{"size": true}]}', "json:1: `items[0].size` must be an integer, not true"),
        ("json", '{"items": [{"size": 1, "kind": "q"}]}', 'json:1: `items[0].kind` must be "s" or "v", not "q"'),
        ("json", '{"names": {"a\\nb": "xy"}}', 'json:1: `names.a\\nb` must be a list, not "xy"'),
        ("json", "[1]", "json: the file must be an object, not [1]"),
        ("toml", "# names = 1\n[names]\na = []\nb = [1]", "toml:4: `names.b[0]` must be a string, not 1"),
        ("toml", "\nitem = []", "toml:2: `item` is unknown; did you mean `items`?"),
        ("toml", "items = 2024-01-01", 'toml:1: `items` must be a list, not "2024-01-01"'),
    ],
)
def test_a_message_names_the_line_and_the_key(name, text, message):
    with pytest.raises(InputError, match=f"^{re.escape(message)}$"):
        read(name, text)
