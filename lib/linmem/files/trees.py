"""JSON and YAML as plain trees whose leaves are text. The reader, not the parser, types them.

So `1e-3` is a number where one is wanted, and `no` or `1` is a name where one is wanted.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from linmem.files.text import Fault, shown

_DEEPEST = 12
_MOST_YAML_VALUES = 1_000_000
_TOO_DEEP = f"brackets are nested more than {_DEEPEST} deep. A model needs 4 at most."


def from_json(text: str) -> Any:
    """Parse JSON."""
    try:
        as_text: Any = dict.fromkeys(["parse_float", "parse_int", "parse_constant"], str)
        return json.loads(text, object_pairs_hook=mapping, **as_text)
    except json.JSONDecodeError as error:
        near = shown(text[error.pos :].partition("\n")[0])
        raise Fault(
            f"this is not valid JSON at {near} ({error.msg}). JSON allows no comments, code "
            "fences, single quotes or trailing commas.",
            error.lineno,
        ) from None
    except RecursionError:
        raise Fault(_TOO_DEEP) from None


def from_python(value: Any) -> Any:
    """The same kind of tree from dictionaries, pandas objects, lists and arrays."""
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        pairs: Any = getattr(value, "iterrows", None) or value.items
        return mapping((str(key), from_python(item)) for key, item in pairs())
    if isinstance(value, list | tuple):
        return list(map(from_python, value))
    return None if value is None else np.asarray(value) if np.ndim(value) else str(value)


def from_yaml(text: str) -> Any:
    """Parse one YAML document. Tags are refused, and aliases count toward a limit on its size."""
    import yaml

    text = text.replace("\N{NO-BREAK SPACE}", " ")  # Text copied from a web page has these.
    events = iter(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    try:
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        documents = [_node(next(events), events, {}, 0)[0] for _ in starts]
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise Fault(
            f"this is not valid YAML ({problem or 'it holds a control character'}). Check its "
            "brackets and indents, and remove any code fence around it.",
            mark and mark.line + 1,
        ) from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise Fault(f"it holds {len(documents)} YAML documents. Give one model to a file.")
    return documents[0] if documents else None


def _node(event: Any, events: Iterator[Any], anchors: dict, depth: int) -> tuple[Any, int]:
    """The value that an event starts, and how many values it holds once aliases are expanded."""
    import yaml

    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise Fault(f"the alias {shown(event.anchor)} has no anchor before it. Add one.", line)
        return anchors[event.anchor]
    if event.tag is not None:
        raise Fault(f"a model is plain data. Remove the YAML tag {shown(event.tag)}.", line)
    if depth > _DEEPEST:
        raise Fault(_TOO_DEEP, line)
    size = 1
    if isinstance(event, yaml.ScalarEvent):
        value = None if not event.style and event.value in ("", "~") else event.value
    else:
        value = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            item, count = _node(inner, events, anchors, depth + 1)
            value.append(item)
            if (size := size + count) > _MOST_YAML_VALUES:
                limit = f"{_MOST_YAML_VALUES:,} values, with aliases expanded"
                raise Fault(f"it holds more than {limit}. Save a large model as .npz.", line)
        if isinstance(event, yaml.MappingStartEvent):
            value = mapping(zip(value[::2], value[1::2], strict=True))
    if event.anchor:
        anchors[event.anchor] = value, size
    return value, size


def mapping(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """A dictionary whose keys are distinct pieces of text."""
    found = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise Fault("a key is not plain text. Give keys like `transition`.")
        if key in found:
            raise Fault(f"the key {shown(key)} appears twice. Keep one.")
        found[key] = value
    return found
