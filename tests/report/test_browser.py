import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from report_pages import toy_job
from toy import sized

from smac_racing.report.page import write_report

CHROMIUM = shutil.which("chromium")
FOLDER = "<img src=x onerror=alert(1)><b>x</b>"


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")
def test_the_page_works_offline_at_any_width(tmp_path):
    result = toy_job(tmp_path / "job", test=sized(range(100, 108), FOLDER), test_cutoff=10)
    address = write_report(tmp_path / "job").as_uri()
    complaints, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(str(complaint)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)

        assert result.winner in page.inner_text("h1")
        assert page.inner_text("header pre") == result.arguments[result.recommended]
        page.click("header .copy")
        assert page.evaluate("getSelection().toString()") == result.arguments[result.recommended]

        page.locator("figure").first.locator("[data-tip]").last.hover()
        assert page.inner_text("#tip").startswith(f"{FOLDER}/i-10")
        assert page.locator("img, b").count() == 0

        with page.expect_download() as saving:
            page.locator(".save").first.click()
        assert saving.value.suggested_filename == "instance-by-instance.svg"
        drawing = ElementTree.parse(saving.value.path()).getroot()
        assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
        assert f"{FOLDER}/i-100" in "".join(drawing.itertext())

        for width in (1400, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert complaints == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [address]
