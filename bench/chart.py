#!/usr/bin/env python3
"""Draws columns of a Markdown table of speed ratios as a bar chart in SVG.

    bench/chart.py docs/performance.md auto fast -o docs/speed.svg

It takes the first table that has all those columns. The first column names the rows, and a cell
that holds no ratio, such as 1.9 or **1.9x**, gets no bar.
"""

import argparse
import itertools
import math
import re
import sys
from html import escape
from pathlib import Path

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
WIDTH, MARGIN, TOP, BAR, GAP, LETTER = 720, 16, 64, 13, 9, 7


def cells(line):
    return [re.sub(r"[`*]", "", cell).strip() for cell in line.strip().strip("|").split("|")]


def ratio(cell):
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?[x\N{MULTIPLICATION SIGN}]?", cell)
    return float(match[1]) if match else None


def read_table(text, columns):
    """Each row's name, and its ratio in each column."""
    for is_table, lines in itertools.groupby(text.splitlines(), lambda line: line.startswith("|")):
        header, *rows = map(cells, lines)
        if is_table and set(columns) <= set(header):
            named = [(row[0], dict(zip(header, row, strict=False))) for row in rows[1:]]
            table = [(name, [ratio(row.get(c, "")) for c in columns]) for name, row in named]
            if any(any(ratios) for _, ratios in table):
                return table
    raise ValueError(f"no table has ratios in the columns {columns}")


def label(x, y, text, anchor="start", weight="normal"):
    style = f'text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(table, columns, title):
    left = 2 * MARGIN + LETTER * max(len(name) for name, _ in table)
    most = math.ceil(max(value or 0 for _, ratios in table for value in ratios))
    unit = (WIDTH - left - 3 * MARGIN) / most
    pitch = BAR * len(columns) + GAP
    bottom = TOP + pitch * len(table)
    height = bottom + 2 * MARGIN
    parts = [box(0, 0, WIDTH, height, "white"), label(MARGIN, 24, title, weight="bold")]

    x = left
    for column, colour in zip(columns, COLOURS, strict=False):
        parts += [box(x, 37, BAR, BAR, colour), label(x + BAR + 5, 48, column)]
        x += BAR + LETTER * len(column) + MARGIN + 5
    for tick in sorted({1, *range(0, most + 1, math.ceil(most / 8))}):
        x = left + tick * unit
        parts.append(box(x, TOP - 4, 1, bottom - TOP + 4, "#444" if tick == 1 else "#ddd"))
        parts.append(label(x, bottom + MARGIN, f"{tick}x", "middle"))
    for index, (name, ratios) in enumerate(table):
        top = TOP + index * pitch
        parts.append(label(left - 8, top + (pitch - GAP) / 2 + 4, name, "end"))
        for place, value in enumerate(ratios):
            if value is not None:
                y = top + place * BAR
                parts.append(box(left, y, value * unit, BAR - 1, COLOURS[place]))
                parts.append(label(left + value * unit + 4, y + BAR - 2, f"{value:g}"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'role="img" font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([opening, f"<title>{escape(title)}</title>", *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("page", type=Path, help="a Markdown file")
    parser.add_argument("columns", nargs="+", help="their headings, without markup")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--title", default="Speed, as a multiple of the fastest float32 peer's")
    args = parser.parse_args()
    if len(args.columns) > len(COLOURS):
        parser.error(f"at most {len(COLOURS)} columns fit")
    try:
        table = read_table(args.page.read_text("utf-8"), args.columns)
        args.output.write_text(draw(table, args.columns, args.title), "utf-8")
    except (ValueError, OSError) as problem:
        sys.exit(f"chart.py: {problem}")


if __name__ == "__main__":
    main()
