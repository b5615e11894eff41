"""One page's output opens as another's data."""

from urllib.parse import parse_qsl

import pytest

from evoloom import LONG, catalog
from evoloom.io.writers import result_files
from evoloom_app.pages import page_of
from evoloom_app.workbench import links
from tests.app.client import Client

LEADING_ON = [name for name in catalog if page_of(name).onward]
# Settings at which a page offers its ways, or does so sooner.
SETTINGS = {"genome-history": {"families": 1200, "codons": 150}, "synteny": {"tandem": 0.3}}


def test_each_way_names_a_page_and_its_parameters():
    for name in LEADING_ON:
        for way in page_of(name).onward:
            assert set(way.files) <= set(catalog[way.page].data_fields()), way.title
            assert callable(way.values) or set(way.values) <= set(catalog[way.page].fields())


@pytest.mark.slow
@pytest.mark.parametrize("name", LEADING_ON)
def test_the_next_page_takes_what_it_is_sent(name):
    result = catalog[name](**SETTINGS.get(name, {})).run(within=LONG)
    uploads, files = Client().session.uploads, result_files(catalog[name], result)
    for way in page_of(name).onward:
        if not way.when(result):
            continue
        assert all(way.among(files).values()), f"{way.title}: its files are not made"
        query = dict(parse_qsl(links.onward_link(way, result, uploads)[1:]))
        model = catalog[query.pop("page")]
        values, rejects = links.read(model.fields(), query, uploads)
        assert not rejects and model(**values).has_data
        assert model(**values).run(within=10).summary, way.title


def test_a_click_carries_the_table_and_its_settings():
    client = Client(page="synteny", tandem="0.3")
    client.do("onward", title="Loss of tandem and proximal copies")
    query = dict(parse_qsl(client.shown["go"][1:]))
    arrived = Client(**query)
    assert query["page"] == "retention" and arrived.session.model.origins == ("tandem", "proximal")
    assert any("of another origin" in note for note in arrived.session.snapshot.result.notes)


def test_a_way_is_offered_only_where_it_applies():
    session = Client(page="synteny", ploidy="1").session
    offered = {way.page for way in session.ways_onward(session.files())}
    assert "ks-mixture" in offered and "polyploid-loss" not in offered
