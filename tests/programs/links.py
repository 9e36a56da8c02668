"""links.py PAGE...: every link between the manual's pages must lead to a file, and to a heading if it names one."""

import re
import sys
from pathlib import Path


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def is_broken(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return not target.exists() or bool(anchor) and anchor not in anchors(target)


broken = [f"{page}: {link}" for page in map(Path, sys.argv[1:])
          for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S))
          if is_broken(page, link)]
sys.exit("\n".join(broken) or None)
