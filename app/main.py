"""The entry point for `panel serve app`."""

from evoloom_app.site.routes import build_document

build_document()
