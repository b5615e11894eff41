"""A step that an author tries out before it is in any file. It is kept among their uploads."""

import json
from collections.abc import Mapping

from evoloom import InputError
from evoloom.core.sources import Upload
from evoloom_app.lessons.reading import Lesson, read_into
from evoloom_app.workbench.uploads import UploadStore

DRAFT = "draft."  # starts a draft's name in links


def draft_lesson(markdown: str, files: Mapping[str, Upload], name: str = DRAFT) -> Lesson:
    """`files` stand in for those that will lie beside the lesson."""
    return read_into(Lesson(name, None, title="A preview", uploads=files), markdown, "The step")


def keep_draft(markdown: str, files: Mapping[str, Upload], uploads: UploadStore) -> str:
    """The link that opens it, for its author alone."""
    draft = {"markdown": markdown, "files": {name: file.id for name, file in files.items()}}
    return f"?lesson={DRAFT}{uploads.keep_text('draft', json.dumps(draft)).id}"


def open_draft(name: str, uploads: UploadStore) -> Lesson:
    try:
        draft = json.loads(uploads.get(name.removeprefix(DRAFT)).path.read_bytes())
        files = {file: uploads.get(key) for file, key in draft["files"].items()}
        markdown = str(draft["markdown"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            "A preview opens only for its author, and expires like an upload."
        ) from error
    return draft_lesson(markdown, files, name)
