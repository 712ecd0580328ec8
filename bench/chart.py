"""The manual's bar chart of training speed."""

from html import escape

COLOURS = ["#0f766e", "#94a3b8", "#d4a373"]
WIDTH, LEFT, BAR = 640, 80, 16


def draw_chart(groups: dict[str, dict[str, float]]) -> str:
    """An SVG with a group of labelled bars for each workload."""
    scale = (WIDTH - LEFT - 60) / max(value for bars in groups.values() for value in bars.values())
    parts = ['<text x="12" y="22" font-weight="600">Training speed, relative to PyTorch</text>']
    for number, name in enumerate(next(iter(groups.values()))):
        parts.append(f'<rect x="{LEFT + 150 * number}" y="34" width="12" height="12" fill="{COLOURS[number]}"/>')
        parts.append(f'<text x="{LEFT + 150 * number + 17}" y="45">{escape(name)}</text>')
    y = 62
    for group, bars in groups.items():
        parts.append(f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{escape(group)}</text>')
        for colour, value in zip(COLOURS, bars.values(), strict=False):
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{value * scale:.0f}" height="{BAR - 2}" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + value * scale + 5:.0f}" y="{y + 12}">{value:.1f}&#215;</text>')
            y += BAR
        y += 12
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
