"""A page without a browser."""

import base64
import json
import threading
import time
from urllib.parse import parse_qsl

from evoloom import catalog
from evoloom_app.lessons.exercise import Exercise
from evoloom_app.pages import page_of
from evoloom_app.workbench.session import Session
from tests.toy import TOYS


class Client:
    """Plays the browser's part. `shown` is the display, and `received` all that was ever sent."""

    def __init__(self, owner="a", page="Toy", lesson=None, number=1, memory=None, **query):
        self.woken, self.shown, self.received = threading.Event(), {}, []
        self._opened = {"owner": owner, "lesson": lesson, "number": number}
        exercise = lesson and Exercise(lesson, number, owner)
        page = exercise.step.page if exercise else page
        model, declared = TOYS.get(page) or (catalog[page], page_of(page))
        self.session = Session(model(), declared, "light", owner, self.woken.set, exercise)
        self.session.open_link(query)
        self.until(lambda: True)
        self.do("hello", wait=not memory, width=1000, memory=memory)

    @property
    def status(self):
        return self.shown["status"]

    @property
    def summary(self):
        return self.session.snapshot.result.summary

    @property
    def query(self):
        query = dict(parse_qsl(self.shown["link"][1:], keep_blank_values=True))
        return {name: text for name, text in query.items() if name != "lesson"}

    def control(self, name):
        return next(control for control in self.shown["controls"] if control["name"] == name)

    def until(self, condition):
        deadline = time.monotonic() + 300
        while True:
            self.woken.clear()
            self.received.append(json.loads(json.dumps(self.session.refresh())))
            self.shown |= self.received[-1]
            if condition():
                return self
            assert self.woken.wait(deadline - time.monotonic()), self.status

    def settle(self):
        return self.until(lambda: not self.status["waiting"])

    def do(self, action, wait=True, **arguments):
        self.session.handle({"do": action, **arguments})
        return self.settle() if wait else self.until(lambda: True)

    def set(self, name, value):
        return self.do("set", name=name, value=value)

    def upload(self, content, file="mine.txt", name="data", members=()):
        self.session.on_dismiss()
        chunk = base64.b64encode(content).decode()
        how = {"first": True, "last": True, "members": members}
        return self.do("upload", name=name, file=file, chunk=chunk, **how)

    def download(self, file=None):
        """A file of the Download menu, or else the table on screen."""
        self.shown.pop("download", None)
        self.do("download", False, file=file) if file else self.do("save_table", False)
        self.until(lambda: "download" in self.shown or not self.session.chores.waiting)
        pieces = [self.shown["download"]]
        while "name" not in pieces[-1]:
            pieces.append(self.do("more", False).shown["download"])
        return "".join(piece["text"] for piece in pieces)

    def follow_link(self):
        return Client(**self._opened, **self.query)

    def reload(self):
        self.session.close()
        return Client(**self._opened, memory=self.shown["memory"], **self.query)
