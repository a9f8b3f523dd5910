"""Draws lld's time against relto's as an SVG bar chart, for light and dark pages alike."""

from collections.abc import Sequence
from html import escape

from bench.rows import Timing, number

WIDTH, MARGIN, TOP, GROUP, BAR = 720, 24, 76, 70, 17
BARS_LEFT, LONGEST_BAR = 68, 470

STYLE = """\
text { font: 13px system-ui, "DejaVu Sans", sans-serif; fill: #1f2328 }
.page { fill: #ffffff } .lld { fill: #818b98 } .relto { fill: #0969da }
.title { font-size: 17px } .title, .strong { font-weight: 600 } .quiet { fill: #59636e }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .page { fill: #0d1117 } .relto { fill: #4493f8 } .quiet { fill: #9198a1 }
}"""

TITLE = "Link time, lld against relto"
NOTE = "lld has its ThinLTO cache, or a partition for each core. Each pair has its own scale."


def draw(links: Sequence[Timing], hardware: str) -> str:
    height = TOP + GROUP * len(links) + MARGIN
    description = " ".join(
        f"{link.label}: lld {number(link.lld.seconds)} seconds, "
        f"relto {number(link.relto.seconds)} seconds."
        for link in links
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'width="{WIDTH}" height="{height}" role="img" aria-labelledby="title description">',
        f'<title id="title">{TITLE}</title>',
        f'<desc id="description">{escape(description)}</desc>',
        f"<style>\n{STYLE}\n</style>",
        f'<rect class="page" width="{WIDTH}" height="{height}" rx="6"/>',
        _text(MARGIN, 34, TITLE, "title"),
        _text(MARGIN, 54, NOTE, "quiet"),
        *(_pair(TOP + GROUP * index, link) for index, link in enumerate(links)),
        _text(MARGIN, height - 14, hardware, "quiet"),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _pair(top: int, link: Timing) -> str:
    lld, relto = link.lld.seconds, link.relto.seconds
    scale = LONGEST_BAR / max(lld, relto)
    return "\n".join(
        [
            _text(MARGIN, top + 12, link.label, "strong"),
            _bar(top + 20, "lld", lld * scale, f"{number(lld)} s"),
            _bar(top + 23 + BAR, "relto", relto * scale, f"{number(relto)} s, {link.ratio}"),
        ]
    )


def _bar(top: int, linker: str, length: float, caption: str) -> str:
    return (
        _text(MARGIN, top + 13, linker, "quiet")
        + f'<rect class="{linker}" x="{BARS_LEFT}" y="{top}" width="{length:.1f}" height="{BAR}"/>'
        + _text(BARS_LEFT + length + 8, top + 13, caption, "value")
    )


def _text(x: float, y: float, content: str, style: str) -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{escape(content)}</text>'
