"""What `inspect` found, as HTML."""

from monge.report import rules as words
from monge.report.pages import render
from monge.structure.inspection import Inspection


def as_page(inspection: Inspection, title: str) -> str:
    return render("inspection.html", title, found=inspection, words=words, most_listed=200)


def as_notebook(inspection: Inspection) -> str:
    return render("inspection.html", None, found=inspection, words=words, most_listed=10)
