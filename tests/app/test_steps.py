"""What a step shows and withholds, what students may type, and making a step from a view."""

import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom import InputError, catalog
from evoloom.io import published
from evoloom_app.cli import main
from evoloom_app.computing.tasks import CACHE
from evoloom_app.lessons import answers
from evoloom_app.lessons.commands import check
from evoloom_app.lessons.drafts import draft_lesson, open_draft
from evoloom_app.lessons.reading import read_folder, read_lesson
from evoloom_app.lessons.students import student_of
from evoloom_app.site.lesson_list import lesson_list
from evoloom_app.workbench.uploads import UploadStore
from tests.app.client import Client
from tests.app.school import rows_of

VIEW = "page: subfunctionalization\ncontrols: coding_rate\nnumbers: upper_bound\ncharts: 1\n"
COUNT = "answer: upper_bound\ntolerance: 0.001\n"  # 1 − 0.5³ for the default of four regions


def lesson_of(*blocks):
    steps = (
        f"## Step {n}\n```step\n{b}\n```\n### Explanation\nWhy.\n" for n, b in enumerate(blocks)
    )
    return draft_lesson("".join(steps), {}, "mine")


def step(block, **options):
    return Client(lesson=lesson_of(block), **options)


def told(client, text=None):
    return client.do("answer", text=text).shown["lesson"]


def settable(client):
    return [c["name"] for c in client.shown["controls"] if not c.get("locked")]


def test_a_step_has_its_own_view_until_the_whole_page_is_asked_for():
    client = step(VIEW + COUNT, regions="9", tab="Tables")
    assert "left out: regions." in client.status["alerts"][0]
    assert (settable(client), client.status["order"]) == (["coding_rate"], ["upper_bound"])
    assert (
        client.shown["tabs"]["titles"] == ["Fates"] and len(client.shown["charts"]["spoken"]) == 1
    )
    assert "keeps that setting" in client.do("whole").set("regions", 9).status["alerts"][0]
    assert told(client, "7/8")["outcome"] == "right" and "Tables" in client.shown["tabs"]["titles"]
    assert settable(client) == ["coding_rate"]
    assert not client.do("whole").set("regions", 9).status["alerts"]
    assert client.shown["link"] == "?lesson=mine:1:whole&regions=9"
    assert len(client.shown["charts"]["spoken"]) == 2
    assert step(VIEW + COUNT, regions="9").session.model.regions == 9


def test_a_prediction_cannot_be_looked_up_and_earns_its_point_when_wrong():
    block = (
        "page: subfunctionalization\ntab: The bound\nset: regions = 2\nthen: regions = 4\n" + COUNT
    )
    client = step(block, regions="4", pin="last", **{"pin.regions": "4"})
    client.set("regions", 4).do("preset", name=next(iter(client.session.model.presets)))
    client.do("tab", title="Sweep").do("run").do("tab", title="Theory").do(
        "download", file="result.json"
    )
    assert client.session.model.regions == client.session.pin.values["regions"] == 2
    assert client.shown["tabs"]["titles"] == ["The bound"] and "download" not in client.shown
    assert not (settable(client) or client.shown["content"]["caption"] or client.status["notes"])
    assert "answer first" in client.do("answer").status["alerts"][0]
    assert "Why." not in json.dumps(client.received)
    assert told(client, "0.1")["points"] == [1, 1] and client.shown["content"]["caption"]
    assert told(client, "0.875")["outcome"] == "wrong"
    # Four regions are the page's default, so nothing but the record says that a run is pinned.
    assert step(block).shown["page"]["pinned"] == ["Regulatory regions: 2"]


@pytest.mark.parametrize("hidden", ["all", "upper_bound"])
def test_what_is_hidden_is_in_no_tab_sweep_or_file(hidden):
    client = step(f"page: subfunctionalization\nhide: {hidden}\n{COUNT}")
    assert "Sweep" not in client.shown["tabs"]["titles"]
    assert "upper_bound" not in json.loads(client.download("result.json"))["summary"]
    told(client)
    assert json.loads(client.download("result.json"))["summary"]["upper_bound"] == 0.875


def test_a_goal_reopens_as_it_was_solved():
    block = VIEW + "goal: p_subfunctionalization > 0.8\nsolution: coding_rate = 0"
    assert told(step(block).set("coding_rate", 0.01), "")["outcome"] == "right"
    assert step(block).session.model.coding_rate == 0.01
    assert told(step(block, owner="b"))["points"] == [0, 1]
    assert step(block, owner="b").session.model.coding_rate == 0


def test_a_wrong_answer_after_a_new_draw_says_what_was_changed():
    client = step(VIEW.replace("coding_rate", "seed") + COUNT).do("draw")
    assert "Random seed. Press Reset" in told(client, "0.1")["feedback"]
    assert told(client.do("preset"), "0.1")["feedback"] == "That is not right. Try again."


def test_run_is_offered_only_if_the_step_shows_its_work():
    view = "page: network-evolution\nset: generations = 10, shift_generations = 10\nnumbers: none\n"
    assert not step(view + "charts: Time to settle").status["held"]
    assert step(view + "charts: Many founders").status["held"]


def test_hints_come_in_turn_and_stay():
    block = VIEW + COUNT + "hint: First.\nhint: Second."
    client = step(block).do("hint")
    assert "Second" not in json.dumps(client.received)
    assert step(block).do("hint").do("hint").shown["lesson"]["hints"] == [
        "<p>First.</p>\n",
        "<p>Second.</p>\n",
    ]
    assert told(client, "0.875")["points"] == [1, 1]


SHARE = lesson_of(VIEW + COUNT).steps[0]


@pytest.fixture(scope="module")
def result():
    found = catalog["subfunctionalization"]().run(within=0.1)
    per_cent = dataclasses.replace(found.details["upper_bound"], label="Per cent", unit="%")
    return dataclasses.replace(found, details={**found.details, "per_cent": per_cent})


@pytest.mark.parametrize(
    ("formula", "texts", "number"),
    [
        ("upper_bound", ["0.875", " 7 / 8", "87.5%", "87.5 %", "8.75×10⁻¹"], 0.875),
        ("upper_bound", ["0,875", "0,8750", "87,5 %", "8,75e-1"], 0.875),
        ("upper_bound", ["1,500", "1,500.0", "1500,0"], 1500),
        ("per_cent / 100", ["87.5%", "7/8"], 0.875),
        ("per_cent", ["87.5", "87.5%", "7/8"], 87.5),
        ("Per cent", ["87.5%"], 87.5),
    ],
)
def test_numbers_as_students_type_them(formula, texts, number, result):
    asked = lesson_of(f"{VIEW}answer: {formula}\ntolerance: 1%").steps[0]
    assert [answers.parse(asked, text, result) for text in texts] == [number] * len(texts)


@given(st.text("019/%.e- ,naif", max_size=12))
def test_any_typed_answer_is_a_finite_number_or_gets_a_message(result, text):
    try:
        assert abs(answers.parse(SHARE, text, result)) < 1e300
    except InputError as error:
        assert "7/8" in str(error)


def test_a_hand_in_has_its_student_s_name_and_counts_a_prediction(tmp_path, capsys):
    lesson = lesson_of(VIEW + "predict: yes\n" + COUNT, "written: 2 points")
    told(Client(lesson=lesson), "0.1")
    client = Client(lesson=lesson, number=2)
    assert "Write your answer" in client.do("answer", text=" ").status["alerts"][0]
    assert "Why." in told(client, "=1+1, I think")["explanation"]
    assert "your name" in client.do("hand_in", name=" ").status["alerts"][0]
    file = client.do("hand_in", name="Łucja ../N").shown["download"]
    assert file["name"] == f"mine-Łucja-N-{student_of('a')[:6]}-hand-in.json"
    (path := tmp_path / file["name"]).write_text(file["text"], "utf-8")
    assert main(["lessons", "mark", str(path)]) == 0
    assert rows_of(capsys.readouterr().out)[1][-3:] == ["True", "1", "Step 1: =1+1, I think"]


def test_the_key_refuses_a_token_that_it_has_never_seen(capsys):
    step(VIEW)
    assert main(["lessons", "key", "dosage", "--student", student_of("a")]) == 0
    assert main(["lessons", "key", "dosage", "--student", student_of("a")[::-1]]) == 2
    assert "no work by the student" in capsys.readouterr().err


def test_the_list_shows_progress_and_leads_to_the_first_step_not_done():
    lesson = lesson_of(VIEW, COUNT, COUNT)
    lesson.level, lesson.minutes, lesson.aims = 2, 10, ["Count <b>"]
    Client(lesson=lesson)
    told(Client(lesson=lesson, number=3), "7/8")
    html = lesson_list({"mine": lesson}, "a", has_classes=True)
    for part in (
        "Further study · 10 minutes",
        "Count &lt;b&gt;",
        "2 of 3 done · 1/2 points",
        "mine:2",
    ):
        assert part in html
    assert "done" not in lesson_list({"mine": lesson}, "b", has_classes=True)


def test_data_that_cannot_be_fetched_are_no_one_s_fault(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("EVOLOOM_OFFLINE", "1")
    monkeypatch.delenv("EVOLOOM_DATA", raising=False)
    monkeypatch.setattr(published, "download_folder", lambda: tmp_path)
    CACHE.clear()
    data = next(
        d
        for d in published.register().values()
        if d.kind == catalog["ka-ks"].data_fields()["data"].kind.split()[0]
    )
    lesson = lesson_of(
        f"page: ka-ks\nset: data = {data.name}\ncharts: 1\nanswer: ks\ntolerance: 5%"
    )
    client = Client(lesson=lesson)
    assert data.title in client.shown["lesson"]["feedback"] and not client.shown["lesson"]["asks"]
    assert not client.status["alerts"] and client.status["held"] == ["again"]
    check([lesson])  # and the server starts
    assert "evoloom data fetch" in capsys.readouterr().err


def written(tmp_path, name, text):
    (tmp_path / name).write_text(f"# Mine\n\n## One\n\n```step\n{text}\n```\n")
    return tmp_path / name


def test_what_an_author_tries_first(tmp_path):
    link = "http://127.0.0.1:5006/?page=subfunctionalization&regions=3&tab=The+bound&theme=dark"
    written(tmp_path, "03-x.md", f"{link}\nchoice: Yes | true\nchoice: No")
    written(
        tmp_path,
        "04-x.md",
        "page: subfunctionalization\nanswer: The bound 1 − 0.5ᶻ⁻¹\ntolerance: 1%",
    )
    pasted, labelled = (Client(lesson=lesson) for lesson in read_folder(tmp_path).values())
    assert (pasted.session.model.regions, pasted.shown["tabs"]["open"]) == (3, "The bound")
    assert told(pasted, "Yes")["outcome"] == told(labelled, "7/8")["outcome"] == "right"


def test_students_see_a_lesson_s_file_by_its_name_alone(tmp_path):
    (tmp_path / "counts.csv").write_text("gene,Dn,Ds,Pn,Ps\na,9,10,1,20\n")
    path = written(tmp_path, "mine.md", "page: mcdonald-kreitman\nset: data = counts.csv")
    client = Client(lesson=read_lesson(path))
    seen = json.dumps(client.received) + client.download("script.py")
    assert "counts.csv" in seen and tmp_path.name not in seen


@pytest.mark.parametrize(("page", "tab"), [("ka-ks", "Saturation"), ("substitution", "Change")])
def test_a_released_lesson_opens_on_the_tab_that_its_author_saw(page, tab, tmp_path):
    assert read_lesson(written(tmp_path, "old.md", f"page: {page}")).steps[0].tab.text == tab
    assert not read_lesson(written(tmp_path, "new.md", f"link: ?page={page}")).steps[0].tab


def drafted(client, **filled):
    """The reply to the form as the browser fills it from the view, with these changes."""
    offer = client.do("author").shown["author"]
    form = {key: [n for n, _, on in offer[key] if on] for key in ("controls", "numbers", "charts")}
    form |= dict.fromkeys(("title", "text", "kind", "hints", "explanation"), "")
    return client.do("draft", form=form | filled, preview=True).shown["draft"]


def previewed(reply, owner="a"):
    assert not reply["problem"]
    return Client(lesson=open_draft(reply["preview"].partition("=")[2], UploadStore(owner)))


def test_a_goal_is_made_from_a_pinned_start_and_a_solved_view():
    client = Client(page="subfunctionalization", regions="3")
    goal = {"kind": "goal", "answer": "p_subfunctionalization", "relation": ">", "target": "0.7"}
    assert "press Pin" in drafted(client, **goal)["problem"]
    assert (
        "must meet the goal" in drafted(client.do("pin").set("coding_rate", 9), **goal)["problem"]
    )
    student = previewed(drafted(client.set("coding_rate", 0), **goal))
    assert not told(student, "")["outcome"]
    assert told(student.set("coding_rate", 0), "")["outcome"] == "right"


def test_a_step_made_from_an_upload_previews_for_its_author_alone():
    client = Client(page="mcdonald-kreitman").upload(b"gene,Dn,Ds,Pn,Ps\na,9,10,1,20\n", "mk.csv")
    reply = drafted(client, kind="number", answer="alpha", tolerance="0.001", predict="yes")
    assert "data = mk.csv" in reply["markdown"] and "Put mk.csv beside" in reply["advice"]
    student = previewed(reply)
    assert not student.status["numbers"]
    assert told(student, "17/18")["outcome"] == "right"  # 1 − (10 × 1)/(9 × 20)
    with pytest.raises(InputError, match="only for its author"):
        previewed(reply, owner="b")


def test_a_step_keeps_typed_text_that_has_lines_and_commas():
    rules = "a, b & !a\nb, a"
    name = next(
        n for n, f in catalog["boolean-network"].fields().items() if getattr(f, "lines", 0) > 1
    )
    reply = drafted(Client(page="boolean-network", **{name: rules}), kind="written", points="3")
    assert previewed(reply).session.values()[name] == rules
