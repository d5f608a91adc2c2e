"""Who counts as the computer's own user, and which paths the others may open."""

import tomllib
from types import SimpleNamespace

import pytest

from cartcore.errors import InputError
from cartcore.resources import ROOT
from cartcore.ui import visitors

SHIPPED = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())["server"]


@pytest.fixture
def serve(monkeypatch):
    def with_settings(url="http://localhost:8501", headers=(), cookies=(), **options):
        context = SimpleNamespace(url=url, headers=dict(headers), cookies=dict(cookies))
        settings = {f"server.{name}": value for name, value in (SHIPPED | options).items()}
        monkeypatch.setattr(
            visitors, "st", SimpleNamespace(context=context, get_option=settings.get)
        )

    monkeypatch.delenv(visitors.ROOT_VARIABLE, raising=False)
    return with_settings


def test_the_shipped_settings_serve_this_computer_alone(serve, tmp_path):
    serve()
    assert visitors.find_owner() == visitors.LOCAL_OWNER
    assert visitors.server_path(f' "{tmp_path}" ') == tmp_path


@pytest.mark.parametrize(
    "change",
    [
        {"address": "0.0.0.0"},
        {"address": None},
        {"allowedHosts": []},
        {"allowedHosts": ["localhost", "knees.test"]},
        {"url": "https://knees.test/load"},
        {"headers": {"X-Forwarded-For": "192.0.2.1"}},
    ],
)
def test_any_sign_of_serving_others_gives_each_a_key_and_no_folders(serve, change, tmp_path):
    serve(**change, cookies={visitors.OWNER_COOKIE: visitors.LOCAL_OWNER})
    key = visitors.find_owner()
    assert len({key, visitors.find_owner(), visitors.LOCAL_OWNER}) == 3
    with pytest.raises(InputError, match="Upload the files"):
        visitors.server_path(str(tmp_path))
    serve(**change, cookies={visitors.OWNER_COOKIE: key})
    assert visitors.find_owner() == key


def test_paths_stay_under_the_operators_root(serve, monkeypatch, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (root / "link").symlink_to(tmp_path)
    monkeypatch.setenv(visitors.ROOT_VARIABLE, str(root))
    serve(address="0.0.0.0")
    assert visitors.server_path("a/../b") == visitors.server_path(str(root / "b")) == root / "b"
    for outside in ("..", "link", str(tmp_path / "root2")):
        with pytest.raises(InputError, match="outside"):
            visitors.server_path(outside)
