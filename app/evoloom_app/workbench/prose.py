"""Markdown with TeX as HTML. Equations become MathML, which browsers draw without a script."""

from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin


def _mathml(tex: str, options: dict[str, Any]) -> str:
    from latex2mathml.converter import convert

    return convert(tex, display="block" if options["display_mode"] else "inline")


_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .enable("table")
    .use(dollarmath_plugin, renderer=_mathml, double_inline=True, allow_labels=False)
)


@lru_cache(500)
def to_html(markdown: str) -> str:
    return _MARKDOWN.render(markdown)
