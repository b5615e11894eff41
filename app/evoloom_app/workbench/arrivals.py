"""Uploads on trial: one takes the place of the page's data only once it has been read."""

from collections import deque
from collections.abc import Iterator

from evoloom import InputError
from evoloom.core.sources import Upload
from evoloom_app.computing.errand import Errand
from evoloom_app.computing.pipeline import Pipeline


class Arrivals:
    def __init__(self, pipeline: Pipeline, errand: Errand) -> None:
        self._pipeline, self.errand = pipeline, errand
        self._waiting: deque[tuple[str, Upload]] = deque()

    def add(self, name: str, upload: Upload) -> None:
        self._waiting.append((name, upload))

    def give_up(self) -> Upload:
        """Stop reading, and return the upload that was being read."""
        self.errand.cancel()
        return self._waiting.popleft()[1]

    def judged(self) -> Iterator[tuple[str, Upload, InputError | None]]:
        """Each upload that has been read by now: its parameter, itself, and why it is refused."""
        while self._waiting:
            name, upload = self._waiting[0]
            value = self._pipeline.model.data_fields()[name].check(upload)
            try:
                key, lane, task = self._pipeline.reading(name, value)
            except InputError as error:
                yield *self._waiting.popleft(), error
                continue
            self.errand.follow(key)
            if not (self.errand.output or self.errand.error):
                return self.errand.start(lane, task)
            if self.errand.output:  # it may be too large for the cache
                self._pipeline.take(key, self.errand.output)
            verdict, self.errand.output, self.errand.error = self.errand.error, None, None
            yield *self._waiting.popleft(), verdict
