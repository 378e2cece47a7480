"""Pickling work for a Dask worker, with the Equinox classes that a notebook defines."""

import dataclasses
import io
from collections.abc import Callable
from typing import Any

import cloudpickle
import equinox as eqx


def dumps(work: Any) -> bytes:
    """Like `cloudpickle.dumps`."""
    _Pickler(buffer := io.BytesIO()).dump(work)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    """cloudpickle makes a class empty and fills it later. Equinox must see its fields at once."""

    def reducer_override(self, obj: Any) -> Any:
        reduced: Any = super().reducer_override(obj)
        if reduced is NotImplemented or not (isinstance(obj, type) and issubclass(obj, eqx.Module)):
            return reduced
        static = {each.name: each.metadata.get("static", False) for each in dataclasses.fields(obj)}
        make, arguments, *rest = reduced
        return _make_with_fields, (make, static, *arguments), *rest


def _make_with_fields(
    make: Callable, static: dict, metaclass: type, name: str, bases: tuple, body: dict, *rest: Any
) -> type:
    fields = {field: eqx.field(static=flag, kw_only=True) for field, flag in static.items()}
    annotations = {"__annotations__": dict.fromkeys(static, Any)}
    return make(metaclass, name, bases, body | fields | annotations, *rest)
