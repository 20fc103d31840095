"""The runbook as a page, so that an alert's link works in a plant without the internet."""

import re
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markupsafe import Markup

from monitor.web.rendering import FOLDER


@cache
def as_html() -> Markup:
    """Headings get the anchors that GitHub gives them."""
    markdown = MarkdownIt("js-default")
    tokens = markdown.parse((FOLDER / "runbook.md").read_text(encoding="utf-8"))
    for opening, content in pairwise(tokens):
        if opening.type == "heading_open":
            opening.attrSet("id", re.sub(r"\W+", "-", content.content.lower()))
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))
