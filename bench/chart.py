"""The manual's charts: bars of training speed, and curves of loss against time."""

import math
from html import escape

COLOURS = ["#0f766e", "#94a3b8", "#d4a373"]
WIDTH, LEFT, BAR = 640, 80, 16

Curve = list[tuple[float, float]]  # Seconds and loss.


def legend(names: list[str]) -> list[str]:
    return [
        f'<rect x="{LEFT + 150 * number}" y="34" width="12" height="12" fill="{COLOURS[number]}"/>'
        f'<text x="{LEFT + 150 * number + 17}" y="45">{escape(name)}</text>'
        for number, name in enumerate(names)
    ]


def picture(title: str, parts: list[str], height: int) -> str:
    size = f'width="{WIDTH}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    heading = f'<text x="12" y="22" font-weight="600">{escape(title)}</text>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', heading, *parts, "</svg>\n"])


def draw_chart(groups: dict[str, dict[str, float]]) -> str:
    """An SVG with a group of labelled bars for each workload."""
    scale = (WIDTH - LEFT - 60) / max(value for bars in groups.values() for value in bars.values())
    parts = legend(list(next(iter(groups.values()))))
    y = 62
    for group, bars in groups.items():
        parts.append(f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{escape(group)}</text>')
        for colour, value in zip(COLOURS, bars.values(), strict=False):
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{value * scale:.0f}" height="{BAR - 2}" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + value * scale + 5:.0f}" y="{y + 12}">{value:.1f}&#215;</text>')
            y += BAR
        y += 12
    return picture("Training speed, relative to PyTorch", parts, y)


def draw_panel(name: str, curves: dict[str, Curve], left: float, width: float) -> list[str]:
    """A curve of one point is a result to beat, and gets a dashed line at its loss."""
    points = [point for curve in curves.values() for point in curve]
    longest = 10 * math.ceil(max(seconds for seconds, _ in points) / 10)
    low, high = math.floor(20 * min(loss for _, loss in points)), math.ceil(20 * max(loss for _, loss in points))
    top, bottom = 84, 264

    def x(seconds: float) -> str:
        return f"{left + width * seconds / longest:.1f}"

    def y(loss: float) -> str:
        return f"{bottom - (bottom - top) * (20 * loss - low) / (high - low):.1f}"

    parts = [f'<text x="{left}" y="{top - 12}">{escape(name)}</text>']
    for loss in (twentieths / 20 for twentieths in range(low, high + 1)):
        parts.append(f'<path d="M{x(0)} {y(loss)}H{x(longest)}" stroke="#e2e8f0"/>')
        parts.append(f'<text x="{left - 6}" y="{y(loss)}" dy="4" text-anchor="end">{loss:.2f}</text>')
    for seconds in range(0, longest + 1, 10 * math.ceil(longest / 50)):
        parts.append(f'<text x="{x(seconds)}" y="{bottom + 18}" text-anchor="middle">{seconds} s</text>')
    for colour, curve in zip(COLOURS, curves.values(), strict=False):
        line, dashes = (curve, "none") if len(curve) > 1 else ([(0, curve[0][1]), *curve], "4")
        path = "L".join(f"{x(seconds)} {y(loss)}" for seconds, loss in line)
        parts.append(f'<path d="M{path}" fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"/>')
        parts += [f'<circle cx="{x(seconds)}" cy="{y(loss)}" r="4" fill="{colour}"/>' for seconds, loss in curve]
    return parts


def draw_curves(panels: dict[str, dict[str, Curve]]) -> str:
    """An SVG with a panel of curves for each text."""
    parts, width = legend(list(next(iter(panels.values())))), WIDTH / len(panels)
    for number, (name, curves) in enumerate(panels.items()):
        parts += draw_panel(name, curves, number * width + 50, width - 75)
    return picture("Validation loss in nats per byte, against the time that a run takes", parts, 296)
