"""The log on a job's page."""

from harness import Muster
from harness.browser import Dashboard, style_of
from harness.scripts import until_exists
from playwright.sync_api import expect

SET_HIDDEN = """hidden => {
    Object.defineProperty(document, 'hidden', {value: hidden, configurable: true});
    document.dispatchEvent(new Event('visibilitychange'));
}"""


def test_one_ranks_lines_look_as_a_terminal_leaves_them(dashboard: Dashboard, muster: Muster):
    script = r"""
        printf '10%%\r50%%\rdone %s\r\n' $RANK
        printf '\033]0;title\007\033[2K\033[1;31mred\033[0m \033[38;5;31mplain\007\033[m\n'
    """
    dashboard.open(f"jobs/{muster.run(shell=script, ranksPerNode=2).id}")
    expect(dashboard.log).to_have_count(4)
    dashboard.ranks.last.click()
    dashboard.button("Show the log of rank 1").click()
    expect(dashboard.log).to_have_text(["done 1", "red plain"])
    coloured = dashboard.log.last.locator("*")
    expect(coloured).to_have_text(["red"])
    assert style_of(coloured, "color") != style_of(dashboard.log.last, "color")
    dashboard.page.get_by_role("spinbutton", name="Rank").fill("")
    dashboard.page.keyboard.press("Enter")
    expect(dashboard.log).to_have_count(4)


def test_a_log_is_bounded_and_stands_still_while_it_is_read(dashboard: Dashboard, muster: Muster):
    script = f"seq 100; {until_exists('go')}; seq 101 30000; {until_exists('end')}; echo end"
    dashboard.open(f"jobs/{muster.submit(shell=script)}")
    box = dashboard.page.get_by_role("log")
    expect(dashboard.log).to_have_count(100)
    box.evaluate("box => box.scrollTo(0, 40)")
    muster.write("go", "")
    catch_up = dashboard.button("Show 29,900 new lines")
    expect(catch_up).to_be_visible()
    assert (box.evaluate("box => box.scrollTop"), dashboard.log.count()) == (40, 100)
    catch_up.click()
    muster.write("end", "")
    expect(dashboard.log.last).to_have_text("[rank 0] end")
    expect(dashboard.log.last).to_be_in_viewport()
    expect(dashboard.log).to_have_count(2000)


def test_an_unseen_tab_gives_up_its_connection(dashboard: Dashboard, muster: Muster):
    page = dashboard.page
    job = muster.submit(shell=f"echo 1; {until_exists('go')}; echo 2")
    dashboard.open(f"jobs/{job}")
    expect(dashboard.log).to_have_count(1)
    with page.expect_event("requestfailed", lambda request: "/logs" in request.url):
        page.evaluate(SET_HIDDEN, True)
    muster.write("go", "")
    page.evaluate(SET_HIDDEN, False)
    expect(dashboard.log).to_have_text(["[rank 0] 1", "[rank 0] 2"])
