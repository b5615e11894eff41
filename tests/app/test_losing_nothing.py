"""In a real browser: the steps by which a visitor could lose work, or be misled."""

import json

import pytest

from evoloom import catalog
from tests.app.browser import server

COUNTS = "gene,Dn,Ds,Pn,Ps\na,9,10,1,20\n"


def roles(visitor):
    for name, species in ("first", "Human"), ("second", "Chimpanzee"), ("outgroup", "Macaque"):
        visitor.choose(name, species)
    return visitor


def test_a_presets_gene_lengths_do_not_stay_under_an_uploaded_table(visit, data_file):
    table = data_file("expression/derived/tetrapod_tpm.tsv.gz")
    visitor = visit("?page=relative-rate").preset("Human and chimpanzee brain")
    assert visitor.control("lengths").is_visible() and "lengths=" in visitor.page.url
    roles(visitor.upload("data", table))
    assert "lengths=" not in visitor.page.url
    assert visitor.page.get_by_label("Presets").input_value() == ""
    alone = catalog["relative-rate"](
        data=table, first="Human", second="Chimpanzee", outgroup="Macaque"
    )
    assert json.loads(visitor.download("result.json"))["summary"] == alone.run().summary


def test_gene_lengths_follow_their_counts_to_the_next_page(visit, data_file):
    counts = data_file("expression/tetraexp.read.counts.raw.txt")
    lengths = data_file("expression/tetraexp.length.ortholog.txt")
    visitor = visit("?page=expression-tree").upload("data", counts).upload("lengths", lengths)
    visitor.open("?page=relative-rate").choose("data", counts.name)
    record = json.loads(roles(visitor).download("result.json"))
    assert record["parameters"]["lengths"] == lengths.name
    assert (
        "Chimpanzee" in visitor.control("data").get_by_label("How the file was read").inner_text()
    )


def test_a_refused_upload_leaves_the_good_one_and_leads_to_its_own_page(visit, tmp_path):
    (good := tmp_path / "counts.csv").write_text(COUNTS)
    (rules := tmp_path / "rules.bnet").write_text("targets, factors\nA, !B\nB, !A\n")
    visitor = visit("?page=mcdonald-kreitman").upload("data", good)
    link = visitor.page.url
    assert "Boolean network" in visitor.upload("data", rules).alerts()[0]
    assert (visitor.page.url, visitor.number("alpha")) == (link, "0.944")
    assert not visitor.control("data").locator("option", has_text="rules").count()
    visitor.page.locator(".alert a").click()
    assert visitor.settle().number("fixed_points") == "2" and not visitor.alerts()


def test_a_folder_or_several_files_are_one_upload(visit, tmp_path):
    (folder := tmp_path / "trees").mkdir()
    files = [folder / "OG1.nwk", folder / "OG2.nwk"]
    for file in files:
        file.write_text("((A_1:1,A_2:1):1,B_1:2);")
    (species := tmp_path / "species.nwk").write_text("(A:2,B:2);")
    for given in folder, files:
        visitor = visit("?page=reconciliation").upload("tree", species).upload("data", given)
        assert not visitor.alerts() and b"OG2" in visitor.download("families.csv")


def test_copy_link_and_downloads_include_a_value_that_is_still_being_typed(visit):
    visitor = visit("?page=ks-mixture", permissions=["clipboard-read", "clipboard-write"])
    visitor.page.locator(".more > summary").click()
    box = visitor.control("pairs").locator(".typed")
    box.fill("4,321")
    visitor.page.get_by_role("button", name="Copy link").click()
    visitor.page.get_by_role("button", name="Copied").wait_for()
    assert visitor.page.evaluate("navigator.clipboard.readText()").endswith("&pairs=4321")
    box.fill("2500")
    record = json.loads(visitor.download("result.json"))
    assert record["summary"] == catalog["ks-mixture"](pairs=2500).run().summary


def test_dark_mode_reload_and_back_keep_the_pin_and_running_work(visit):
    visitor = visit("?page=subfunctionalization&view.sweep_replicates=20")
    visitor.press("Pin").type("regions", 7).press("Sweep", "tab")
    page, pinned = visitor.page, visitor.page.locator(".pinned").inner_text()
    assert "Regulatory regions" in pinned
    page.get_by_role("button", name="Run sweep").click()
    page.get_by_role("button", name="Cancel").wait_for()
    page.get_by_role("button", name="Dark mode").click()
    page.wait_for_selector(".bench.dark")
    visitor.settle()
    for leave in page.reload, lambda: (visitor.open("?page=expression-cost"), page.go_back()):
        assert visitor.download("sweep.csv").count(b"\n") == 1 + 9 * 20
        assert page.locator(".pinned").inner_text() == pinned
        leave()
        visitor.settle()
    assert visitor.download("sweep.csv").count(b"\n") == 1 + 9 * 20


@pytest.mark.parametrize(
    ("query", "table"),
    [("distance-tree&tab=Tables&step=2", None), ("attractors&tab=Tables&step=0", "now")],
)
def test_a_table_of_the_playback_is_saved_as_it_is_shown(query, table, visit):
    visitor = visit(f"?page={query}")
    menu = visitor.page.get_by_label("Table", exact=True)
    tables = [option.get_attribute("value") for option in menu.locator("option").all()]
    assert table is None or table in tables
    for name in tables:
        menu.select_option(name)
        shown = visitor.settle().page.locator(".browser table")
        with visitor.page.expect_download() as started:
            visitor.page.get_by_role("button", name="CSV", exact=True).click()
        lines = started.value.path().read_text("utf-8").splitlines()
        assert min(len(lines) - 1, 14) == shown.locator("tbody tr").count(), name
        assert lines[0].count(",") + 1 >= shown.locator("th").count() > 0


def test_a_wrong_password_keeps_the_link(visit):
    with server("--basic-auth", "open sesame", "--prefix", "/lab") as address:
        visitor = visit("", at=address + "lab/")
        visitor.page.goto(visitor.address + "?page=expression-cost&theme=light")
        for password in "open sesam", "opn sesame", "open sesame":
            visitor.page.wait_for_url("**next=**")
            visitor.page.locator("input[name=username]").fill("student")
            visitor.page.locator("input[name=password]").fill(password)
            with visitor.page.expect_navigation():
                visitor.page.keyboard.press("Enter")
        assert "/lab/?page=expression-cost" in visitor.settle().page.url
        visitor.context.close()
