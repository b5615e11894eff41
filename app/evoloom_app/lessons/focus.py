"""The part of a page's tabs that a step shows."""

from copy import copy

from evoloom import InputError
from evoloom_app.charts import Chart, Tab
from evoloom_app.lessons.reading import Setting, Step
from evoloom_app.pages import page_of

FRAME_TABS = ("Tables", "Theory", "Sweep")  # which every page has


def opening_tab(step: Step) -> str:
    """The step's `tab:`, or else the tab of the first chart that it names, or the page's first."""
    if step.tab:
        return step.tab.text
    tabs = page_of(step.page).tabs
    first = tabs[0].title if tabs else FRAME_TABS[0]
    named = step.own.get("charts")
    return _find(named[0], step.page, first)[0] if named else first


def _find(item: Setting, page: str, opening: str) -> tuple[str, list[Chart] | None]:
    """A tab's title, and the charts that this item names there; None names all of the tab."""
    tabs = sorted(page_of(page).tabs, key=lambda tab: tab.title != opening)
    for tab in tabs:
        found = [
            chart
            for place, chart in enumerate(tab.charts, 1)
            if item.text == chart.title or (item.text == str(place) and tab.title == opening)
        ]
        if found:
            return tab.title, found
        if item.text in (*FRAME_TABS, *(other.title for other in tabs)):
            return item.text, None
    labels = (title for tab in tabs for title in (tab.title, *(c.title for c in tab.charts)))
    titles = (label for label in labels if isinstance(label, str))
    raise InputError(
        f"{item.place}: this page has no chart or tab {item.text!r}. Give its place on the tab, "
        f"such as 2, or one of: {'; '.join(dict.fromkeys(titles))}."
    )


def own_charts(step: Step) -> dict[str, list[Chart] | None]:
    """By tab, the charts that a step names, or None for all of them. Its opening tab is first."""
    opening = opening_tab(step)
    named: dict[str, list[Chart] | None] = {}
    for item in step.own.get("charts", ()):
        title, charts = _find(item, step.page, opening)
        earlier = named.get(title, [])
        named[title] = None if charts is None or earlier is None else earlier + charts
    return {opening: [] if "charts" in step.own else None} | named


def trimmed(tab: Tab, charts: list[Chart] | None, captioned: bool) -> Tab:
    """The tab with only these charts and their view settings, or with all that it has."""
    if tab.title in FRAME_TABS or (charts is None and captioned):
        return tab
    part = copy(tab)
    part.caption = ""
    if charts is not None:
        part.charts, part.table = tuple(dict.fromkeys(charts)), ""
        part.views = tab.views_for(charts)
    return part
