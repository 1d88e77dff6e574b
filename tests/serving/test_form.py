"""The form, in Chromium. `KMM_TEST_BROWSER` names the program, which must then be there."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import kmm
from served_models import running

MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("KMM_TEST_BROWSER", "chromium"))
    if program is None:
        (pytest.fail if "KMM_TEST_BROWSER" in os.environ else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=offline)


def test_the_form_shows_the_risk_its_flags_and_what_moved_it(browser, multimodal):
    page, address = browser.new_page(), f"http://127.0.0.1:{multimodal.client.port}/"
    requested, faults = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.goto(address)

    stay, note = multimodal.stays.iloc[0], multimodal.notes.iloc[0]
    page.fill("[name=at]", str(stay["at"]))
    page.fill("[name=age]", str(stay["age"]))
    page.get_by_label("<b>unit</b>").select_option(stay["<b>unit</b>"])
    page.set_input_files("[name=stay_file]", multimodal.folder / "s0.png")
    page.fill("[data-list=notes] [name=time]", str(note["time"]))
    page.fill("[data-list=notes] [name=text]", note["text"])
    labs = multimodal.labs.query("stay == 's0'").drop(columns="stay").to_csv(sep="\t", index=False, header=False)
    paste = """(cell, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text", text);
        cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    page.locator("[data-list=labs] [name=time]").evaluate(paste, labs)
    page.click("[type=submit]")

    effects = kmm.explain(multimodal.model, multimodal.folder, "s0").set_index("part")
    expect(page.locator(".headline b")).to_have_text(f"{effects['risk'].iloc[0]:.1%}")
    expect(page.locator(".flags")).to_contain_text("No value is flagged")
    age = page.locator(".bars tr", has=page.get_by_role("cell", name="age", exact=True))
    expect(age).to_contain_text(f"{100 * effects.loc['age', 'effect']:+.1f}".replace("-", "\N{MINUS SIGN}"))
    expect(page.locator(".effects")).to_contain_text(note["text"].split()[0])
    expect(page.locator("#counts")).to_contain_text("after the prediction time, withheld: 1")

    page.fill("[name=age]", "700")
    expect(page.locator("#result")).to_be_empty()
    page.get_by_label("<b>unit</b>").select_option(MARKUP)
    page.click("[type=submit]")
    expect(page.locator(".flags")).to_contain_text("Unlike the training data in: age.")
    expect(page.locator(".effects")).to_contain_text(f"<b>unit</b>{MARKUP}")

    page.fill("[name=age]", "7 or 8")
    page.click("[type=submit]")
    expect(page.locator("#refusal")).to_contain_text("column 'age'")

    assert (page.title(), page.locator("img").count(), faults) == ("ward", 0, [])
    assert {url.removeprefix(address) for url in requested} == {"", "form.css", "form.js", "explain"}
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_the_token_is_the_browsers_password(browser, table):
    with running(table.model, token := "a-token-for-this-test") as client:
        page = browser.new_page(http_credentials={"username": "", "password": token})
        page.goto(f"http://127.0.0.1:{client.port}/")
        page.fill("[name=marker]", "1.5")
        page.click("[type=submit]")
        expect(page.locator("#result")).to_contain_text("Not known: noise, ward, smoker, grade.")
        page.close()
