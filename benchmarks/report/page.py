"""One HTML page that needs no other file. Everything given to it is escaped."""

import base64
from html import escape
from typing import Iterable

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
img { display: block; max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .1rem .8rem; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left }
pre { overflow-x: auto; font-size: 13px }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>{escape(title)}</title><style>{STYLE}</style>",
        ]
        self.add("h1", title)

    def add(self, tag: str, text: str) -> None:
        self._parts.append(f"<{tag}>{escape(text)}</{tag}>")

    def image(self, svg: str, description: str) -> None:
        source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
        self._parts.append(f'<img alt="{escape(description)}" src="{source}">')

    def table(self, title: str, head: list[str], rows: Iterable[list[object]]) -> None:
        def row(tag: str, cells: Iterable[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(str(each))}" for each in cells)

        body = "\n".join([row("th", head), *(row("td", each) for each in rows)])
        summary = f"<summary>{escape(title)}</summary>"
        self._parts.append(f"<details>{summary}<table>{body}</table></details>")

    def html(self) -> str:
        return "\n".join(self._parts) + "\n</html>\n"
