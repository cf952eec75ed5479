#!/usr/bin/env python3
"""Compiles each C++ sample of the README and docs/, and follows each link within the project."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def samples(page: Path) -> Iterator[str]:
    """Each is marked so that the compiler's errors name the page."""
    text = page.read_text(encoding="utf-8")
    for block in FENCED.finditer(text):
        if block[1] == "cpp":
            yield f'#line {line_at(text, block.start(2))} "{page.relative_to(ROOT)}"\n{block[2]}'


def program(pages: list[Path]) -> str:
    """All the samples as one, since they share most of the compiler's work."""
    found = [sample for page in pages for sample in samples(page)]
    lines = [include for sample in found for include in INCLUDE.findall(sample)]
    lines.append('#include "tests/builds/sample_context.hpp"')
    for number, sample in enumerate(found):
        body = INCLUDE.sub("", sample)
        lines.append(f"namespace sample_context::sample_{number} {{")
        lines.append(body if "int main()" in body else f"void run() {{\n{body}}}")
        lines.append("}")
    print(f"Compiling {len(found)} samples.", flush=True)
    return "\n".join(lines)


def prose(page: Path) -> str:
    return FENCED.sub(lambda block: "\n" * block[0].count("\n"), page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def broken_links(page: Path) -> Iterator[str]:
    text = prose(page)
    for link in LINK.finditer(text):
        target = page.parent / link[1] if link[1] else page
        if not target.exists() or (link[2] and link[2] not in anchors(target)):
            place = f"{page.relative_to(ROOT)}:{line_at(text, link.start())}"
            yield f"{place}: {link[0][2:-1]} leads nowhere"


def main() -> int:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    broken = [complaint for page in pages for complaint in broken_links(page)]
    for complaint in broken:
        print(complaint, file=sys.stderr)
    flags = (
        "-std=c++20 -I include -fsyntax-only -Werror -Wall -Wno-unused -Wno-return-type -x c++ -"
    )
    compiler = ["g++", *flags.split()]
    compiled = subprocess.run(compiler, input=program(pages), encoding="utf-8", cwd=ROOT)
    return 1 if broken else compiled.returncode


if __name__ == "__main__":
    sys.exit(main())
