"""The page from end to end, in Chromium."""

import csv
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from gputrack.evaluation.generated_crowds import swimmers
from tests.cli.running import read_table
from tests.footage import write_folder
from tests.review.browser import chromium, visiting
from tests.review.reviewing import LENGTH, box, centre, reviewing, until, write_discs

MARKUP = "<img src=x onerror=alert(1)>"
RED, GREEN = [255, 64, 64], [40, 220, 90]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def tint_at(person, point):
    """The colour of the object that is drawn there, or None."""
    *colour, opacity = person.colour_at("#overlay", point)
    return next((each for each in (RED, GREEN) if opacity and colour == pytest.approx(each, abs=8)), None)


def test_mark_track_fix_and_export(browser, client):
    with visiting(browser, client.address) as person:
        page = person.page
        person.sees("#no-objects", "Nothing is marked yet")
        person.drag_box(box(1, 0))
        person.sees("#objects", "Object 1")
        person.drag_box(box(2, 0))  # box after box is object after object
        until(lambda: tint_at(person, centre(2, 0)) == GREEN)
        person.press("Control+z")
        until(lambda: tint_at(person, centre(2, 0)) is None)
        x, y = centre(2, 0)
        person.press("n", "s")
        person.drag((x - 4, y), (x + 4, y))
        until(lambda: tint_at(person, (x, y + 8)) == GREEN)

        person.click("track")
        person.sees("[data-command=track]", "Tracked")
        person.go_to(20)
        assert [tint_at(person, centre(id_, 20)) for id_ in (1, 2)] == [RED, GREEN]
        assert person.colour_at("#picture", centre(1, 20))[:3] == pytest.approx([240, 90, 40], abs=12)

        x, y = centre(2, 20)
        page.check("#exact")
        person.drag((x + 6, y - 12), (x + 6, y + 12), button="right")
        until(lambda: client.desk.history.view.sheet(20)[2].mask[y, x + 4 : x + 9].mean() < 1)
        person.click("swap")
        person.answer()
        until(lambda: tint_at(person, centre(1, 20)) == GREEN)
        person.press("Control+z")
        until(lambda: tint_at(person, centre(1, 20)) == RED)
        person.press("Control+Shift+z")
        until(lambda: tint_at(person, centre(1, 20)) == GREEN)
        person.press("a")
        person.answer(To_frame=22)
        person.sees("#objects [aria-current=true]", "absent")
        person.press("ArrowUp", "r")
        person.answer(Name=MARKUP)
        person.sees("#objects [aria-current=true]", MARKUP)
        person.go_to(35)
        person.press("Delete")
        page.get_by_label("From frame 35 on").check()
        person.answer()

        person.press("z")
        person.drag((0, 0), (50, 120))
        person.answer(Name=MARKUP)
        page.select_option("#area-kind", "polygon")
        for corner in [(60, 5), (190, 5), (190, 115), (60, 115), (60, 5)]:
            person.drag(corner)
        person.answer(Name="right")
        person.press("l")
        person.drag((50, 60), (150, 60))
        person.answer(Length=5, Unit="cm")
        person.sees("#scene", MARKUP)
        expect(page.locator("aside img")).to_have_count(0)

        page.reload()
        person.sees_frame(35)
        person.sees("#objects", MARKUP)
        person.click("export")
        page.click("#dialog-confirm")
        person.sees("dialog", "The results are in")
        with page.expect_download() as download:
            page.get_by_role("link", name="summary.csv").click()
        summary = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert [(row["class"], row["length_unit"]) for row in summary] == [(MARKUP, "cm"), ("object", "cm")]
        person.answer()
        person.click("export")
        page.click("#dialog-confirm")
        person.sees("#dialog-error", "holds earlier results")
        page.get_by_label("Replace the earlier results").check()
        page.click("#dialog-confirm")
        person.sees("dialog", "The results are in")

    rows = {(int(row["frame"]), int(row["id"])): row for row in read_table(client.desk.folder / "results")}
    assert [rows[number, 2]["found"] for number in range(19, 24)] == list("10001")
    assert float(rows[30, 2]["centroid_y"]) == pytest.approx(30 / 20, abs=0.1)
    assert (rows[0, 1]["zone"], rows[30, 1]["zone"], (35, 1) in rows) == (MARKUP, "right", False)


def test_looking_and_a_server_that_stops(browser, tmp_path):
    video = write_discs(tmp_path / "discs", is_hidden=lambda id_, number: id_ == 2 and number >= 25)
    with ExitStack() as server:
        client = server.enter_context(reviewing(video, tmp_path / "work"))
        client.mark_both()
        client.act("track")
        with visiting(browser, client.address) as person:
            page = person.page
            person.sees("#doubts", "Lost")
            person.press("d")
            person.sees_frame(25)
            person.sees("#objects [aria-current=true]", "Object 2lost")
            person.press("ArrowLeft", "Shift+ArrowLeft")
            person.sees_frame(14)
            person.press("Space")
            person.sees_frame(LENGTH - 1)

            ruler = page.locator("#timeline canvas").bounding_box()
            page.mouse.move(ruler["x"] + ruler["width"] / 2, ruler["y"] + 20)
            page.mouse.down()
            page.mouse.move(0, ruler["y"] + 20)
            page.mouse.up()
            person.sees_frame(0)

            before, neighbour = person.on_screen(centre(1, 0)), person.on_screen(centre(2, 0))
            page.mouse.move(*before)
            page.mouse.wheel(0, -300)
            until(lambda: person.on_screen(centre(2, 0))[1] > neighbour[1] + 50)
            assert person.on_screen(centre(1, 0)) == pytest.approx(before, abs=2)
            person.press("v")
            person.drag(centre(1, 0))
            person.sees("#objects [aria-current=true]", "Object 1")
            person.drag((60, 30), (80, 40))
            assert person.on_screen(centre(1, 0))[0] > before[0] + 50
            person.press("0")
            assert person.on_screen(centre(1, 0)) == pytest.approx(before)
            for bar in ("#transport", "aside", "header"):
                assert page.locator(bar).evaluate("bar => bar.scrollWidth <= bar.clientWidth"), bar

            server.close()
            person.sees("#offline", "Your work is saved")
            expect(page.locator("[data-command=export]")).to_be_disabled()


def test_finding_all_within_an_arena(browser, tmp_path):
    tank = write_folder(tmp_path / "tank", swimmers(50, (200, 260), count=4, seed=2).frames)
    with reviewing(tank, tmp_path / "work") as client, visiting(browser, client.address) as person:
        person.press("q")
        person.drag((0, 0), (260, 100))
        person.sees("#scene", "Arena")
        person.click("findAll")
        person.answer()
        person.sees("[data-command=track]", "Tracked")
        bottoms = [found[1] + found[3] for number in range(50) for found in client.boxes(number).values() if found]
        assert 50 < max(bottoms) <= 100
        person.page.get_by_role("button", name="Remove Arena").click()
        expect(person.page.locator("#scene-panel")).to_be_hidden()
        person.press("f")
        person.answer(How_many_are_there=4)
        until(lambda: client.wait()["crowd"]["count"] == 4)
        expect(person.page.locator("#objects li")).to_have_count(4)
        assert max(found[1] for found in client.boxes(0).values()) > 100
