"""List the public API from rustdoc's pages, and write or check the listing in docs/api.txt.

usage: public_api.py [--check], after `cargo doc --no-deps --all-features`
"""

from __future__ import annotations

import difflib
import html
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "doc" / "ferro3d"
LISTING = ROOT / "docs" / "api.txt"
HEADER = (
    "# The public API, from scripts/public_api.py. After a release, lines may be added but not changed.\n"
)
# The automatic traits that programs depend on.
MARKERS = ("Send", "Sync")


def plain(markup: str) -> str:
    # Rustdoc folds a long list away behind a summary, and starts a new line with each `div`.
    unfolded = re.sub(r"<summary.*?</summary>", " ", markup).replace("<div", " <div")
    words = html.unescape(re.sub(r"<[^>]*>", "", unfolded))
    words = re.sub(r"\s+", " ", words.replace("\u24d8", "")).strip()
    return re.sub(r",? ?(\)|$)", r"\1", words.replace("( ", "("))


def lines_of(page: str) -> Iterator[str]:
    own, _, automatic = page.partition('id="blanket-implementations"')[0].partition(
        'id="synthetic-implementations"'
    )
    for declaration in re.findall(r'<pre class="rust item-decl">(.*?)</pre>', own, re.DOTALL):
        # A trait's methods have headers of their own.
        yield re.sub(r"(pub trait .*?) \{.*", r"\1", plain(declaration))
    is_inherent = True
    for level, header in re.findall(r'<h([34]) class="code-header">(.*?)</h[34]>', own, re.DOTALL):
        line = plain(header)
        if level == "3" and line.startswith("impl"):
            is_inherent = " for " not in line
            yield line
        elif level == "4" and (is_inherent or line.startswith("type ")):
            yield "    " + line
    headers = map(plain, re.findall(r'<h3 class="code-header">(.*?)</h3>', automatic, re.DOTALL))
    yield from (header for header in headers if any(f"{marker} for " in header for marker in MARKERS))


def listing() -> str:
    index = (PAGES / "all.html").read_text(encoding="utf-8")
    items = sorted(re.findall(r'<li><a href="([^"#]+\.html)">([^<]+)</a>', index), key=lambda item: item[1])
    text = HEADER
    for link, name in items:
        lines = lines_of((PAGES / link).read_text(encoding="utf-8"))
        text += "".join([f"\n{name}\n", *(f"    {line}\n" for line in lines)])
    for module in sorted(PAGES.rglob("index.html")):
        exports = re.findall(r"<code>(pub use .*?)</code>", module.read_text(encoding="utf-8"))
        name = "::".join(module.parent.relative_to(PAGES.parent).parts)
        text += "".join([f"\n{name}\n" if exports else "", *(f"    {plain(line)}\n" for line in exports)])
    return text


def main(check: bool) -> None:
    if not check:
        LISTING.write_text(listing(), encoding="utf-8")
        return
    old, new = LISTING.read_text(encoding="utf-8").splitlines(), listing().splitlines()
    if old != new:
        print(*difflib.unified_diff(old, new, "docs/api.txt", "the code", lineterm=""), sep="\n")
        sys.exit("the public API changed; if that is meant, run scripts/public_api.py")


if __name__ == "__main__":
    main("--check" in sys.argv[1:])
