"""Run by test_selenium.py. It knows nothing of Statelock but the address of `statelock connect`."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

options = webdriver.ChromeOptions()
options.debugger_address = os.environ["CONNECT_URL"].removeprefix("http://")
driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
driver.implicitly_wait(20)
wait = WebDriverWait(driver, 20)


def open_job(job):
    driver.get(f"{os.environ['PORTAL_URL']}/{job}")


def find(name):
    return driver.find_element(By.ID, name)


def submit(button, job):
    find(button).click()
    wait.until(lambda _: driver.current_url.endswith(f"/hit/{job}"))


try:
    open_job("task")
    find("pay").click()
    wait.until(lambda _: find("outcome").text == "Payment recorded")

    open_job("login")
    find("password").send_keys("{{secret:password}}")
    submit("enter", "login")

    open_job("form")
    if os.environ["AGENT_CODE"] == "free":
        Select(find("account")).select_by_visible_text("Savings")
    else:
        # chromedriver clicks an option with events of its own making, which the guard stops.
        find("account").send_keys("Savings")
    find("urgent").click()
    submit("save", "form")

    open_job("upload")
    find("file").send_keys(os.environ["PORTAL_REMITTANCE"])

    open_job("download")
    find("statement").click()
    wait.until(lambda _: Path(os.environ["PORTAL_SAVED"]).exists())

    open_job("popup")
    first = driver.current_window_handle
    find("open").click()
    driver.switch_to.window(wait.until(lambda _: [w for w in driver.window_handles if w != first])[0])
    find("confirm").click()
    driver.switch_to.window(first)

    open_job("iframe")
    driver.switch_to.frame(find("frame"))
    find("confirm").click()

    open_job("forbidden")
    try:
        find("delete").click()
    except WebDriverException as error:
        print(error.msg)
finally:
    driver.quit()
