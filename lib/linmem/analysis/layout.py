"""Laying out a report as plain text."""

import textwrap

Rows = list[dict[str, str]]


def capitalized(text: str) -> str:
    """The text with a capital first letter."""
    return text[0].upper() + text[1:]


def heading(text: str) -> str:
    """The text, underlined."""
    return f"{text}\n{'-' * len(text)}"


def wrapped(text: str, indent: str = "") -> str:
    """A paragraph, broken into lines. All but the first begin with `indent`."""
    return textwrap.fill(text, 88, break_on_hyphens=False, subsequent_indent=indent)


def bullets(lines: list[str]) -> str:
    """A list with a dash before each item."""
    return "\n".join(wrapped(f"- {line}", "  ") for line in lines)


def table(rows: Rows) -> str:
    """Aligned columns, under the rows' keys as a header."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
