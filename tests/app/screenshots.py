"""Save a picture of every tab: python -m tests.app.screenshots FOLDER PAGE[&name=value] ..."""

import argparse
import re
from pathlib import Path

from PIL import Image

from tests.app.browser import Visitor, chromium, server


def sheet(files, target):
    """The pictures side by side in one file, to see a whole page at a glance."""
    images = [Image.open(file) for file in files]
    across = 2 if images[0].width > 600 else 5
    rows = [images[start : start + across] for start in range(0, len(images), across)]
    heights = [max(image.height for image in row) for row in rows]
    whole = Image.new("RGB", (across * images[0].width, sum(heights)), "grey")
    for number, row in enumerate(rows):
        for place, image in enumerate(row):
            whole.paste(image, (place * images[0].width, sum(heights[:number])))
    whole.save(target)


def photograph(visitor, query, options):
    page, name = visitor.page, re.sub(r"\W+", "-", query)[:60]
    visitor.open(f"?page={query}&theme={'dark' if options.dark else 'light'}")
    if options.run and page.locator(".work .primary").is_visible():
        page.locator(".work .primary").click()
        visitor.settle()
    files = []
    for title in page.get_by_role("tab").all_inner_texts()[: options.tabs]:
        if title not in ("Sweep", "Tables"):
            visitor.press(title, "tab").page.wait_for_timeout(300)
            files.append(options.folder / f"{name}-{len(files)}.png")
            clip = {"x": 0, "y": 0, "width": 1366, "height": 1100 if title == "Theory" else 2600}
            page.screenshot(path=files[-1], full_page=True, clip=clip)
    sheet(files, options.folder / f"{name}.png")
    print(options.folder / f"{name}.png", f"and {len(files)} tabs as {name}-N.png")
    for problem in visitor.alerts() + visitor.problems:
        print("  problem:", problem)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pages", nargs="+")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--phone", action="store_true")
    parser.add_argument("--run", action="store_true", help="press Run for the long stages")
    parser.add_argument("--tabs", type=int, help="only the first few tabs")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with server() as address, chromium() as browser:
        for query in options.pages:
            visitor = Visitor(browser, address, *((390, 844) if options.phone else ()))
            photograph(visitor, query, options)
            visitor.context.close()
