"""`report.html`: a run's scores, curves and samples, in one page that loads nothing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

Report = Mapping[str, Any]
Curve = Sequence[Sequence[float]]

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 480, 280, 48, 24, 12, 40
STOPS = {"steps": "its last step", "minutes": "its time limit", "patience": "no better score"}
STYLE = """
:root { color-scheme: light dark; --0: light-dark(#1f6fb5, #6cb2f0); --1: light-dark(#b8500f, #f5a263) }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
main > div { display: flex; flex-wrap: wrap; gap: 1rem }
figure { flex: 1 1 20rem; margin: 0 }
svg { width: 100%; font-size: 12px } text { fill: currentColor }
line { stroke: #8884 } polyline { fill: none; stroke-width: 2 } .kept { stroke: #888; stroke-dasharray: 4 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: start; vertical-align: top; padding: .3rem 1rem .3rem 0; border-top: 1px solid #8884 }
td { overflow-wrap: anywhere }
"""  # noqa: E501


def ticks(low: float, high: float) -> list[float]:
    """Round numbers that span the range."""
    rough = (high - low or 1) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def chart(title: str, curves: Mapping[str, Curve], steps: int, kept: int) -> str:
    values = [value for curve in curves.values() for _, value in curve]
    levels = ticks(min(values), max(values))

    def x(step: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * step / steps, 1)

    def y(value: float) -> float:
        share = (levels[-1] - value) / (levels[-1] - levels[0])
        return round(TOP + (HEIGHT - TOP - BOTTOM) * share, 1)

    parts = [f'<line class="kept" x1="{x(kept)}" x2="{x(kept)}" y1="{TOP}" y2="{y(levels[0])}"/>']
    for level in levels:
        parts.append(f'<line x1="{LEFT}" x2="{x(steps)}" y1="{y(level)}" y2="{y(level)}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y(level) + 4}" text-anchor="end">{level:g}</text>')
    labels = {step: f"{step:,.0f}" for step in ticks(0, max(steps, 5)) if step <= steps}
    for step, label, lower in [*((*item, 0) for item in labels.items()), (steps / 2, "step", 16)]:
        place = f'x="{x(step)}" y="{HEIGHT - BOTTOM + 18 + lower}"'
        parts.append(f'<text {place} text-anchor="middle">{label}</text>')
    legend = []
    for number, (name, curve) in enumerate(curves.items()):
        colour = f"var(--{number})"
        points = " ".join(f"{x(step)},{y(value)}" for step, value in curve)
        parts.append(f'<polyline points="{points}" style="stroke: {colour}"/>')
        parts += [
            f'<circle cx="{x(step)}" cy="{y(value)}" r="3" style="fill: {colour}">'
            f"<title>{name} at step {step:,}: {value:.2f}</title></circle>"
            for step, value in (curve if len(curve) <= 25 else [])
        ]
        legend.append(f'<span style="color: {colour}">● {name}</span>')
    return (
        f"<figure><figcaption><b>{title}</b> {' '.join(legend)}</figcaption>"
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title} by step">'
        f"{''.join(parts)}</svg></figure>"
    )


def charts(report: Report) -> str:
    def curve(key: str, factor: int = 1) -> Curve:
        return [(at["step"], at[key] * factor) for at in report["validations"] if key in at]

    losses = {"training": report["loss"], "validation": curve("validation_loss")}
    scores = {
        "BLEU": curve("bleu"),
        "chrF": curve("chrf"),
        "word error, %": curve("word_error", 100),
    }
    return "".join(
        chart(title, {n: c for n, c in curves.items() if c}, report["steps"], report["best_step"])
        for title, curves in {"Loss": losses, "Validation score": scores}.items()
    )


def headline(report: Report) -> str:
    part = "" if report["scored_on"] == "test" else ", which validation used too"
    if "bleu" in report:
        scores = f"BLEU {report['bleu']:.2f} and chrF {report['chrf']:.2f}"
        return f"{scores} on {report['held_out']} held-out lines{part}"
    return f"Word error {report['word_error']:.1%} on {report['held_out']} held-out words{part}"


def row(cells: Iterable[str], tag: str = "td") -> str:
    return "<tr>" + "".join(f'<{tag} dir="auto">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"


def report_page(report: Report) -> str:
    left_out = report["left_out"]
    facts = {
        "Steps": f"{report['steps']:,}, ended by {STOPS[report['stopped_by']]}",
        "Weights kept": f"those of step {report['best_step']:,} (the dashed line)",
        "Pairs trained on": f"{report['pairs']:,}",
        "Pairs left out": f"{left_out['empty']:,} with an empty side, "
        f"{left_out['too_long']:,} too long",
        "Trained": f"on {report['device']} in {report['precision']}",
        "Saved": f"in {'int8' if report['int8'] else 'float32'}; the file agrees with eager "
        f"PyTorch on {report['agreement']:.1%} of the lines compared",
        **({"BLEU's signature": report["bleu_signature"]} if "bleu" in report else {}),
    }
    columns = ["source", "output", "reference"]
    samples = [row(sample[column] for column in columns) for sample in report["samples"]]
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Training report</title><style>{STYLE}</style></head>
<body><main><h1>Training report</h1><p><b>{headline(report)}</b></p>
<div>{charts(report)}</div>
<p>Validation searches greedily, so its scores may be below the saved file's.</p>
<h2>Samples</h2><table>{row(map(str.title, columns), "th")}{"".join(samples)}</table>
<h2>The run</h2><table>{"".join(map(row, facts.items()))}</table>
</main></body></html>
"""
