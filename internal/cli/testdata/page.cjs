// Uses the reports in the working directory. The argument is Chromium's path.
const assert = require("node:assert/strict");
const { resolve } = require("node:path");
const { chromium } = require("playwright-core");

async function withHostileText(page) {
  await page.goto("file://" + resolve("hostile.html"));
  assert.equal(await page.textContent("h1"), "<b>{{data}}</b>");
  await page.click("#grid tbody tr");
  await page.waitForSelector("dialog[open]");
  assert.equal(await page.textContent(".answers pre"), `</script><img src=x onerror="document.title='run'"><!--`);
  assert.equal(await page.locator("img, b").count(), 0);
}

async function byKeyboardAt20000Trials(page) {
  const reads = (selector, text) => page.locator(selector).getByText(text, { exact: true }).first().waitFor();
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const began = Date.now();
  await page.goto("file://" + resolve("large.html"));
  await reads("#count", "5,000 cases");
  console.log(`20,000 trials open in ${Date.now() - began} ms`);
  assert.deepEqual(await page.locator("#leaderboard strong").allTextContents(), ["100%", "75%"]);
  assert.equal(await page.locator("#plots .point").count(), 2); // time is known, and cost is not
  assert.deepEqual(await page.locator("#comparison h3").allTextContents(), ["job on poor worse", "job on good within noise"]);

  await press("/");
  await page.keyboard.type("QUESTION 499"); // only the prompts hold it
  await reads("#count", "11 of 5,000 cases");
  await press("Tab", "ArrowDown");
  await reads("#count", "2 of 5,000 cases");
  await press("Tab", "ArrowDown", "ArrowRight", "Enter");
  await reads("#case-title", "job / 4996");
  assert.deepEqual(await page.locator(".answers .badge").allTextContents(), ["passed", "failed"]);
  await reads(".answers", 'expected text that contains "right", found "wrong"');
  await press("k");
  await reads("#case-title", "job / 4992");
  await press("Escape");
  assert.equal(await page.evaluate(() => document.activeElement.closest("table")?.id), "grid");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.click("#theme");
  assert.equal(await background(), light);
}

(async () => {
  const browser = await chromium.launch({ executablePath: process.argv[2] });
  try {
    for (const use of [withHostileText, byKeyboardAt20000Trials]) {
      const page = await browser.newPage();
      const faults = [];
      page.on("pageerror", (error) => faults.push(error));
      page.on("console", (message) => faults.push(message.text()));
      page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));
      await use(page);
      assert.deepEqual(faults, []);
    }
  } finally {
    await browser.close();
  }
})();
