"""Markdown with TeX as HTML. Equations become MathML, which browsers draw without a script."""

import re
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

_FUNCTION = re.compile(r"<mi>(ln|log|exp|tanh|arccos)</mi>")


def _mathml(tex: str, options: dict[str, Any]) -> str:
    from latex2mathml.converter import convert

    markup = convert(tex, display="block" if options["display_mode"] else "inline")
    # The converter sets these as plain letters, with no room around them: "nlnp".
    markup = _FUNCTION.sub(r'<mo lspace="0.17em" rspace="0.17em">\1</mo>', markup)
    return markup.replace("<mi>&#x0007E;</mi>", "<mo>∼</mo>")


_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .enable("table")
    .use(dollarmath_plugin, renderer=_mathml, double_inline=True, allow_labels=False)
)


@lru_cache(500)
def to_html(markdown: str) -> str:
    return _MARKDOWN.render(markdown)
