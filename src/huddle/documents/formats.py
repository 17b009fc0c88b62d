"""The kinds of file that a document can be saved as."""

from huddle.documents.document import Document
from huddle.documents.html import as_html

MEDIA_TYPES = {
    "html": "text/html",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def as_file(document: Document, kind: str) -> bytes:
    from huddle.documents.workbook import as_workbook

    return as_html(document) if kind == "html" else as_workbook(document)
