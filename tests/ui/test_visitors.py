"""Who counts as the user who started the dashboard, and which paths the others may open."""

from types import SimpleNamespace

import pytest

from cartcore.errors import InputError
from cartcore.study.owner import owner_token
from cartcore.ui import visitors
from cartcore.ui.visit import Visit, _visits
from cartcore.ui.visitors import LOCAL_OWNER, OWNER_COOKIE, TOKEN_COOKIE, server_path

WRONG = "0" * 64


@pytest.fixture
def owner_of(monkeypatch):
    def find(link=(), cookies=()):
        context = SimpleNamespace(cookies=dict(cookies))
        monkeypatch.setattr(
            visitors, "st", SimpleNamespace(context=context, query_params=dict(link))
        )
        return visitors.find_owner()

    monkeypatch.delenv(visitors.ROOT_VARIABLE, raising=False)
    return find


def test_the_link_or_its_cookie_makes_the_owner(owner_of, tmp_path):
    assert owner_of({"token": owner_token()}) == LOCAL_OWNER
    assert owner_of(cookies={TOKEN_COOKIE: owner_token(), OWNER_COOKIE: WRONG}) == LOCAL_OWNER
    assert server_path(f' "{tmp_path}" ', LOCAL_OWNER) == tmp_path


@pytest.mark.parametrize("text", ["", WRONG, LOCAL_OWNER, "é"])
def test_anyone_else_gets_a_key_and_no_folders(owner_of, text, tmp_path):
    claims = {"token": text}, {TOKEN_COOKIE: text, OWNER_COOKIE: LOCAL_OWNER}
    key = owner_of(*claims)
    assert len({key, owner_of(*claims), LOCAL_OWNER}) == 3
    with pytest.raises(InputError, match="Upload the files"):
        server_path(str(tmp_path), key)
    assert owner_of(cookies={OWNER_COOKIE: key}) == key


def test_a_browser_takes_over_only_its_own_earlier_visit(new_study):
    earlier = Visit(LOCAL_OWNER, new_study())
    _visits[earlier.id] = earlier
    for owner, key, study in (WRONG, LOCAL_OWNER, None), (LOCAL_OWNER, None, earlier.study):
        visit = Visit(owner)
        visit.may_be_reload = True
        visit.greet(earlier.id, key)
        assert (visit.owner, visit.study) == (owner, study)


def test_paths_stay_under_the_operators_root(monkeypatch, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (root / "link").symlink_to(tmp_path)
    monkeypatch.setenv(visitors.ROOT_VARIABLE, str(root))
    assert server_path("a/../b", WRONG) == server_path(str(root / "b"), WRONG) == root / "b"
    for outside in ("..", "link", str(tmp_path / "root2")):
        with pytest.raises(InputError, match="outside"):
            server_path(outside, WRONG)
