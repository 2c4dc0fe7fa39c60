"""Users' text on its way to a terminal or a notebook. It imports nothing heavy, so the command can use it at once."""

import html
from collections.abc import Sequence

_ROWS = 100  # of a table in a notebook


def printable(text: str) -> str:
    """A file name or label with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d\xa0\u202f\u3000" else ascii(c)[1:-1] for c in text)


def html_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    shown = rows if len(rows) <= _ROWS else [*rows[:_ROWS], [f"and {len(rows) - _ROWS:,} more"]]
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{html.escape(cell)}</td>' for cell in row)}</tr>" for row in shown)
    return f"<table><thead><tr>{head}</tr></thead>{body}</table>" if rows else ""
