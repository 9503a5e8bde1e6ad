"""MkDocs hooks that let the pages link as they do in the repository.

The README becomes the home page, and each Python file that a page links to becomes a page under source/.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
HOME = "index.md"
LINK = re.compile(r"(?<=\]\()[^()#:\s]+(?=[)#])")  # the path of a relative link, without its anchor


def repository_path(link: str, page: str) -> str:
    """The file that a page's link names, from the repository's root."""
    folder = "" if page == HOME else f"docs/{posixpath.dirname(page)}"
    return posixpath.normpath(posixpath.join(folder, link))


def site_path(path: str) -> str:
    """Where a file of the repository is on the site. MkDocs reports a link to one that is not there."""
    if path == "README.md":
        return HOME
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"source/{path.removesuffix('.py')}.md"


def on_files(files, config):
    files.append(File.generated(config, HOME, abs_src_path=str(ROOT / "README.md")))
    pages = files.documentation_pages()
    linked = {repository_path(link, page.src_uri) for page in pages for link in LINK.findall(page.content_string)}
    for path in sorted(linked):
        if path.endswith(".py") and (ROOT / path).is_file():
            code = (ROOT / path).read_text("utf-8")
            files.append(File.generated(config, site_path(path), content=f"# {path}\n\n````python\n{code}````\n"))


def on_page_markdown(markdown, page, **_):
    here = page.file.src_uri
    if here.startswith("source/"):
        return markdown

    def moved(link: re.Match) -> str:
        return posixpath.relpath(site_path(repository_path(link[0], here)), posixpath.dirname(here) or ".")

    return LINK.sub(moved, markdown)
