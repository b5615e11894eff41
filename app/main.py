"""The entry point for `panel serve app`."""

from evoloom_app.computing.warm import warm_in_background
from evoloom_app.site.routes import build_document

warm_in_background()
build_document()
