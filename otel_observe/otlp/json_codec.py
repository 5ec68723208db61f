"""OTLP/JSON, which is not protobuf's own JSON: ids are hex and enums are integers.

`json_format` writes base64 ids, and reads a hex id as the wrong bytes without a word.
"""

import base64
import math
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

import msgspec
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError, Message

M = TypeVar("M", bound=Message)
Convert = Callable[[Any], Any]

_ID_BYTES = {"trace_id": 16, "span_id": 8, "parent_span_id": 8}
_KEY_VALUE = "opentelemetry.proto.common.v1.KeyValue"
_INTEGER_RANGES = {
    Field.CPPTYPE_INT32: range(-(2**31), 2**31),
    Field.CPPTYPE_ENUM: range(-(2**31), 2**31),
    Field.CPPTYPE_UINT32: range(2**32),
    Field.CPPTYPE_INT64: range(-(2**63), 2**63),
    Field.CPPTYPE_UINT64: range(2**64),
}
_REMEMBERED_ATTRIBUTES = 8192
_REMEMBERED_BYTES = 256


def to_json(message: Message) -> bytes:
    """One line of OTLP/JSON. Fields come in numeric order, so equal messages give equal bytes."""
    return msgspec.json.encode(_write_message(message))


def from_json(data: bytes | dict[str, Any], message_class: type[M]) -> M:
    """Read OTLP/JSON, ignoring unknown fields. Raises ValueError, naming the field at fault."""
    try:
        parsed = data if isinstance(data, dict) else msgspec.json.decode(data)
        return message_class(**_read_message(parsed, _readers(message_class.DESCRIPTOR)))
    except _Invalid as error:
        place = "".join(reversed(error.path)).lstrip(".")
        raise ValueError(f"{place[:200]}: {error}" if place else str(error)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    except (RecursionError, DecodeError):
        raise ValueError("values are nested too deeply") from None


def _write_message(message: Message) -> dict[str, Any]:
    written = {}
    for field, value in message.ListFields():
        name, write = _writer(field)
        written[name] = write(value) if write else value
    return written


@cache
def _writer(field: Any) -> tuple[str, Convert | None]:
    if field.message_type and field.message_type.full_name == _KEY_VALUE:
        return field.json_name, _write_attributes
    write = _value_writer(field)
    if not _is_repeated(field):
        return field.json_name, write
    return field.json_name, (lambda values: list(map(write, values))) if write else list


def _value_writer(field: Any) -> Convert | None:
    if field.message_type:
        return _write_message
    if field.type == Field.TYPE_BYTES:
        return bytes.hex if field.name in _ID_BYTES else lambda value: base64.b64encode(value).decode()
    if field.cpp_type in (Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64):
        return str
    return _write_double if field.cpp_type == Field.CPPTYPE_DOUBLE else None


def _write_double(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


_attribute_json: dict[bytes, msgspec.Raw] = {}


def _write_attributes(attributes: Any) -> list[msgspec.Raw]:
    """Most attributes repeat from span to span, so their JSON is remembered by their wire bytes."""
    written = []
    for attribute in attributes:
        wire = attribute.SerializeToString()
        raw = _attribute_json.get(wire)
        if raw is None:
            raw = msgspec.Raw(to_json(attribute))
            if len(_attribute_json) >= _REMEMBERED_ATTRIBUTES:
                _attribute_json.clear()
            if len(wire) <= _REMEMBERED_BYTES:
                _attribute_json[wire] = raw
        written.append(raw)
    return written


def _is_repeated(field: Any) -> bool:
    # protobuf 5 has only `label`, and 7 only `is_repeated`.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


class _Invalid(ValueError):
    """Collects the path to the bad value, innermost first, as it unwinds."""

    def __init__(self, expected: str, value: object) -> None:
        found = {"dict": "an object", "list": "an array"}.get(type(value).__name__) or f"{value!r:.48}"
        super().__init__(f"expected {expected}, found {found}")
        self.path: list[str] = []


def _read_message(data: Any, readers: dict[str, tuple[str, Convert]]) -> dict[str, Any]:
    if type(data) is not dict:
        raise _Invalid("an object", data)
    fields = {}
    for key, value in data.items():
        reader = readers.get(key)
        if reader is not None and value is not None:
            try:
                fields[reader[0]] = reader[1](value)
            except _Invalid as error:
                error.path.append(f".{key}")
                raise
    return fields


@cache
def _readers(descriptor: Any) -> dict[str, tuple[str, Convert]]:
    """By both spellings of each name: the Collector also accepts `resource_spans`, so senders use it."""
    readers = {}
    for field in descriptor.fields:
        read = _value_reader(field)
        reader = (field.name, _list_reader(read) if _is_repeated(field) else read)
        readers[field.name] = readers[field.json_name] = reader
    return readers


def _list_reader(read: Convert) -> Convert:
    def read_list(values: Any) -> list[Any]:
        if type(values) is not list:
            raise _Invalid("an array", values)
        items: list[Any] = []
        try:
            items.extend(map(read, values))
        except _Invalid as error:
            error.path.append(f"[{len(items)}]")
            raise
        return items

    return read_list


def _value_reader(field: Any) -> Convert:
    if kind := field.message_type:
        if kind.full_name == _KEY_VALUE:
            return _attribute_reader(kind)
        return lambda value: _read_message(value, _readers(kind))
    if field.type == Field.TYPE_BYTES:
        size = _ID_BYTES.get(field.name)
        return (lambda value: _read_id(value, size)) if size else _read_base64
    if bounds := _INTEGER_RANGES.get(field.cpp_type):
        if field.enum_type:
            names = {value.name: value.number for value in field.enum_type.values}
            return lambda value: _read_integer(
                names.get(value, value) if type(value) is str else value, bounds
            )
        return lambda value: _read_integer(value, bounds)
    return {Field.CPPTYPE_STRING: _read_string, Field.CPPTYPE_BOOL: _read_bool}.get(
        field.cpp_type, _read_double
    )


def _attribute_reader(descriptor: Any) -> Convert:
    def read_attribute(data: Any) -> dict[str, Any]:
        try:
            key, text = data["key"], data["value"]["stringValue"]
        except (KeyError, TypeError):
            key = text = None
        if type(key) is str and type(text) is str and len(data) == 2:
            return {"key": key, "value": {"string_value": text}}
        return _read_message(data, _readers(descriptor))

    return read_attribute


def _read_id(value: Any, size: int) -> bytes:
    try:
        identifier = bytes.fromhex(value)
        if len(identifier) in (0, size):
            return identifier
    except (TypeError, ValueError):
        pass
    raise _Invalid(f"an id of {size * 2} hex digits", value)


def _read_base64(value: Any) -> bytes:
    try:
        return base64.b64decode(
            value.replace("-", "+").replace("_", "/") + "=" * (-len(value) % 4), validate=True
        )
    except (AttributeError, ValueError):
        raise _Invalid("base64", value) from None


def _read_integer(value: Any, bounds: range) -> int:
    number = value
    if type(value) is str and len(value) <= 40:
        number = int(value) if value.isdecimal() else _whole_number(value)
    elif type(value) is float:
        number = _whole_number(repr(value))
    if type(number) is not int or number not in bounds:
        raise _Invalid(f"an integer from {bounds.start} to {bounds.stop - 1}", value)
    return number


def _whole_number(text: str) -> int | None:
    try:
        number = Decimal(text)
        return int(number) if number.adjusted() < 20 and number == number.to_integral_value() else None
    except (ArithmeticError, ValueError):
        return None


def _read_double(value: Any) -> float:
    try:
        if type(value) is not bool:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise _Invalid("a number", value)


def _read_string(value: Any) -> str:
    if type(value) is not str:
        raise _Invalid("a string", value)
    return value


def _read_bool(value: Any) -> bool:
    if type(value) is not bool:
        raise _Invalid("true or false", value)
    return value
