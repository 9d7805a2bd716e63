"""Every link in the Markdown files leads to a file of the project, and to a heading in it."""

import html
import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support import ROOT

BUILT = ("build", "install", "log")
FOLDERS = [p for p in ROOT.glob("[!.]*") if p.is_dir() and p.name not in BUILT]
PAGES = sorted([*ROOT.glob("*.md"), *(page for f in FOLDERS for page in f.rglob("*.md"))])


def rendered(page):
    return MarkdownIt("commonmark").enable("table").render(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    text = rendered(page)
    seen = Counter()
    for heading in re.findall(r"<h\d>(.*?)</h\d>", text, re.DOTALL):
        words = html.unescape(re.sub("<[^>]*>", "", heading)).lower()
        slug = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1
    yield from re.findall(r'<a (?:id|name)="([^"]*)"', text)


def broken_links(page):
    broken = []
    for link in re.findall(r'<(?:a|img)\b[^>]*?\b(?:href|src)="([^"]*)"', rendered(page)):
        url = urlsplit(html.unescape(link))
        target = page.parent / unquote(url.path) if url.path else page
        if url.scheme:  # tests stay off the network
            continue
        has_headings = target.suffix == ".md" and url.fragment
        if not target.exists() or (has_headings and unquote(url.fragment) not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors(page):
    assert broken_links(page) == []


def test_a_lost_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "a.md").write_text("# In 3D: `run`\n# Twice\n# Twice\n```\n# code\n```")
    (tmp_path / "b.md").write_text(
        "[a](a.md#in-3d-run) [a](a.md#twice-1) `[a](quoted.md)` [a](a.md#code) ![a](a.png) [a](#b)"
    )
    assert broken_links(tmp_path / "b.md") == ["a.md#code", "a.png", "#b"]
