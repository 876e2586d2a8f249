import os
import re

from harness import CRASH_AT_EXIT, EXAMPLE, on_load, program

HOSTILE = "<script>document.title='run'</script>"


def render(box, daemon, target):
    """The page as Chromium understood it."""
    finished = box.run(
        program("chromium"),
        "--headless",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--dump-dom",
        f"http://127.0.0.1:{daemon.port}{target}",
    )
    assert "<title>archreg</title>" in finished.stdout, finished.stderr
    return finished.stdout


def architectures(page):
    table = page.partition('<table id="architectures">')[2]
    return re.findall(r"<tr><td>(.*?)</td><td><span.*?>(.*?)<", table)


def test_the_page_shows_verdicts_filters_and_keeps_text_as_text(box):
    box.use_example(CRASH_AT_EXIT)
    box.plugin(
        "lib<img src=x>\udcff", HOSTILE, on_load(f'fputs("</pre>{HOSTILE}\\xff", stderr); abort();')
    )
    shown = HOSTILE.replace("<", "&lt;").replace(">", "&gt;")
    with box.daemon() as daemon:
        daemon.settled("/v1/architectures")
        remedy = daemon.answer(EXAMPLE)["diagnosis"]["remedy"]
        daemon.request("/").body.decode("utf-8")
        page = render(box, daemon, "/")
        assert architectures(page) == [(shown, "failed"), (EXAMPLE, "supported")]
        assert remedy in page and "SIGABRT" in page and f"&lt;/pre&gt;{shown}\ufffd" in page
        assert not re.search(r"<(script|img)|(src|href)=\"?(http|//)", page)

        assert architectures(render(box, daemon, "/?filter=examplefor")) == [(EXAMPLE, "supported")]
        assert architectures(render(box, daemon, "/?filter=&status=failed")) == [(shown, "failed")]
        assert "<b>x" not in daemon.request("/?filter=%22%3E%3Cb%3Ex").body.decode()


def test_many_plugins_share_one_column(box):
    first = box.use_example()
    for index in range(20):
        first.with_name(f"copy{index}.so").write_bytes(first.read_bytes())
    with box.daemon() as daemon:
        daemon.settled("/v1/architectures")
        page = daemon.request("/").body.decode()
    assert "<th>Status<th>Plugins<tbody>" in page and "copy19: <span class=supported>" in page
