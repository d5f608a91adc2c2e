"""Who has the owner's rights, and how a visitor keeps their own edits."""

from playwright.sync_api import expect

from cartcore.ui.visitors import OWNER_COOKIE
from tests.browser.knees import write_disc
from tests.browser.proxy import https_proxy

PATH_FIELD = "A path on this computer"


def dab(tab, disc, number):
    tab.upload(disc).edit("Manual tracing").show_slice(number)
    tab.press("b")
    tab.click((30, 30))
    return tab.wait_until_saved()


def test_only_the_printed_link_gives_paths_and_the_owners_edits(tab, new_tab, tmp_path):
    disc = write_disc(tmp_path / "disc.nii.gz")
    dab(tab.open(), disc, 3)

    other = new_tab(stranger=True).open(f"?token={'0' * 64}")
    expect(other.main).to_contain_text("open the link that cartcore app printed")
    expect(other.page.get_by_label(PATH_FIELD)).to_have_count(0)
    assert "saved edits of this series" not in other.upload(disc).main.inner_text()
    expect(other.go_to("Cohort").main).to_contain_text("does not open its own folders")

    other.open(tab.server.link.removeprefix(f"{tab.server.url}/"))
    expect(other.page).to_have_url(f"{tab.server.url}/load")
    expect(other.open().page.get_by_label(PATH_FIELD)).to_be_visible()
    expect(other.upload(disc).main).to_contain_text("saved edits of this series are back")


def test_two_first_tabs_behind_https_share_one_secure_key(new_tab, server, tmp_path):
    disc = write_disc(tmp_path / "disc.nii.gz")
    with https_proxy(server) as proxied:
        first = new_tab(proxied, stranger=True)
        tabs = first, new_tab(proxied, stranger=True, beside=first)
        # Neither tab hears from the server until both have connected without a cookie.
        held = []

        def hold(connection):
            line = connection.connect_to_server()
            connection.on_message(
                lambda sent: line.send(sent) if opened else held.append((line, sent))
            )

        opened = False
        first.page.context.route_web_socket("**/_stcore/stream", hold)
        for tab in tabs:
            tab.page.goto(proxied.url)
        while len({line for line, _ in held}) < 2:
            first.page.wait_for_timeout(50)
        assert OWNER_COOKIE not in str(first.page.context.cookies())
        opened = True
        for line, sent in held:
            line.send(sent)

        for number, tab in enumerate(tabs, start=2):
            expect(tab.main.locator("h1")).to_be_visible()
            tab.page.bring_to_front()
            dab(tab.settle(), disc, number)
        [cookie] = (each for each in first.page.context.cookies() if each["name"] == OWNER_COOKIE)
        assert (cookie["secure"], cookie["sameSite"]) == (True, "Strict")
        areas = tab.open().upload(disc).go_to("Download").table("areas.csv")
        assert set(areas["slice"]) == {2, 3}
