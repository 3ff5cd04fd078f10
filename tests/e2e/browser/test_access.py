"""With only a keyboard, in the dark, and on a phone."""

import re

from harness import Muster, wait_until
from harness.browser import Dashboard, style_of
from harness.scripts import on_rank
from playwright.sync_api import Locator, expect

LINE_COLOUR = "canvas => Chart.getChart(canvas).data.datasets[0].borderColor"


def tab_to(wanted: Locator) -> None:
    expect(wanted).to_be_visible()
    for _ in range(20):
        wanted.page.keyboard.press("Tab")
        if wanted.evaluate("it => it === document.activeElement"):
            assert style_of(wanted, "outline-style") == "solid"
            return
    raise AssertionError(f"the keyboard does not reach {wanted}")


def luminance(colour: str) -> float:
    channels = [float(number) for number in re.findall(r"[\d.]+", colour)[:3]]
    red, green, blue = [(it / 255 if colour.startswith("rgb") else it) ** 2.2 for it in channels]
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(element: Locator) -> float:
    ends = sorted(luminance(style_of(element, name)) for name in ("color", "background-color"))
    return (ends[1] + 0.05) / (ends[0] + 0.05)


def test_a_job_is_found_read_and_cancelled_by_keyboard(dashboard: Dashboard, muster: Muster):
    job = muster.submit(shell='echo "I am $RANK"; sleep 600', ranksPerNode=3)
    page, keyboard = dashboard.page, dashboard.page.keyboard
    dashboard.visit()
    expect(page.get_by_label("Token")).to_be_focused()
    keyboard.type(dashboard.token + "\n")
    tab_to(page.get_by_role("link", name=job))
    keyboard.press("Enter")
    expect(dashboard.log).to_have_count(3)
    tab_to(page.get_by_role("listbox", name="Ranks"))
    keyboard.press("End")
    keyboard.press("ArrowLeft")
    tab_to(dashboard.button("Show the log of rank 1"))
    keyboard.press("Enter")
    expect(dashboard.log).to_have_text(["I am 1"])

    tab_to(dashboard.button("Cancel job"))
    keyboard.press("Enter")
    expect(dashboard.button("Keep it running")).to_be_focused()
    keyboard.press("Enter")
    expect(dashboard.button("Cancel job")).to_be_focused()
    assert not any(url.endswith("/cancel") for url in dashboard.requests)
    keyboard.press("Enter")
    tab_to(dashboard.button("Cancel the job"))
    keyboard.press("Enter")
    expect(page).to_have_title(f"{job}: Cancelled · muster")
    assert muster.status(job)["phase"] == "Cancelled"


def test_the_theme_follows_the_system_until_one_is_chosen(dashboard: Dashboard, muster: Muster):
    job = muster.run(shell=on_rank(0, "echo loss=1; exit 3"), ranksPerNode=2, code=1).id
    page, body = dashboard.page, dashboard.page.locator("body")
    dashboard.open(f"jobs/{job}")
    wait_until(lambda: dashboard.drawn(dashboard.region("Metrics")), "a chart")

    def check(is_dark: bool) -> None:
        expect(dashboard.button("Light theme" if is_dark else "Dark theme")).to_be_visible()
        assert (luminance(style_of(body, "background-color")) < 0.5) == is_dark
        assert (luminance(page.locator("canvas").evaluate(LINE_COLOUR)) > 0.25) == is_dark
        for element in [body, *dashboard.ranks.all(), *page.locator(".badge").all()]:
            assert contrast(element) >= 4.5, element.inner_text()

    check(is_dark=False)
    page.emulate_media(color_scheme="dark")
    check(is_dark=True)
    dashboard.button("Light theme").click()
    page.reload()
    check(is_dark=False)


def test_nothing_is_wider_than_a_phone(dashboard: Dashboard, muster: Muster):
    word = "x" * 60
    script = f"echo loss=1; echo {word}{word}; exit 3"
    job = muster.run(name=word[:50], labels={"note": word}, shell=script, code=1).id
    page = dashboard.page
    page.set_viewport_size({"width": 360, "height": 740})
    dashboard.open()
    expect(page.get_by_role("link", name=job)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    dashboard.visit(f"jobs/{job}")
    expect(dashboard.log).to_have_count(2)
    expect(page.locator("canvas")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
