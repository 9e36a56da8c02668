#!/usr/bin/env python3
"""Draws docs/performance.svg from the throughput table of docs/performance.md."""

from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
LEFT, WIDTH, TOP, ROW = 190, 760, 52, 34

STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.back { fill: #fff } .met { fill: #2f81d6 } .missed { fill: #d9822b }
.one { stroke: #8c959f; stroke-dasharray: 3 3 } .target { stroke: #1f2328; stroke-width: 2 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .back { fill: #0d1117 } .target { stroke: #e6edf3 } }
"""


def headline_rows() -> list[tuple[str, str, float, float]]:
    """Each workload against the yardstick that its target is stated in."""
    rows = []
    for line in (DOCS / "performance.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 8 and cells[4] in ("probe.cpp", "loop.cpp"):
            name = cells[0] if cells[1] == "millrace" else f"{cells[0]}, {cells[1]}"
            rows.append((name, cells[4], float(cells[6]), float(cells[7].split()[0])))
    return rows


def draw(rows: list[tuple[str, str, float, float]]) -> str:
    scale = (WIDTH - LEFT - 130) / max(max(ratio, target) for _, _, ratio, target in rows)
    height = TOP + ROW * len(rows) + 8
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}">',
             f'<style>{STYLE}</style><rect class="back" width="{WIDTH}" height="{height}"/>',
             '<text x="12" y="24">Speed over the yardstick\'s at parallelism 2. '
             'The dashed line is the yardstick, and each solid mark a target.</text>']
    for index, (name, yardstick, ratio, target) in enumerate(rows):
        y = TOP + ROW * index
        mark = LEFT + target * scale
        parts += [f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{name}</text>',
                  f'<rect class="{"met" if ratio >= target else "missed"}" x="{LEFT}" y="{y}" '
                  f'width="{ratio * scale:.0f}" height="20"/>',
                  f'<path class="target" d="M{mark:.0f} {y - 4}v28"/>',
                  f'<text x="{LEFT + max(ratio, target) * scale + 8:.0f}" y="{y + 15}">{ratio:.2f} × {yardstick}</text>']
    parts.append(f'<path class="one" d="M{LEFT + scale:.0f} {TOP - 10}V{height - 8}"/></svg>\n')
    return "\n".join(parts)


if __name__ == "__main__":
    (DOCS / "performance.svg").write_text(draw(headline_rows()))
