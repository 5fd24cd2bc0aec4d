// usage: node browser.js CHROMIUM
// Uses flamegraph.html, and opens twists.folded and timeline.json in speedscope. All are in the current folder.
const assert = require("node:assert/strict");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
const SPEEDSCOPE = path.join(path.dirname(require.resolve("speedscope/package.json")), "dist/release/index.html");

async function open(browser, file, complaints) {
	const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });

	page.setDefaultTimeout(300_000);
	page.on("pageerror", (error) => complaints.push(error.message));
	page.on("console", (line) => ["error", "warning"].includes(line.type()) && complaints.push(line.text()));
	await page.route(/^https?:/, (route) => (complaints.push(`fetched ${route.request().url()}`), route.abort()));
	await page.goto(pathToFileURL(file).href);
	return page;
}

async function checkFlameGraph(browser) {
	const complaints = [];
	const page = await open(browser, "flamegraph.html", complaints);
	const frame = (name) => page.locator(`.frame[title^="${name} "]`).first();
	const width = async (name) => (await frame(name).boundingBox()).width;
	const whole = (await page.locator("#graph").boundingBox()).width;

	assert.ok((await width("twist_signal")) < whole / 10);
	await frame("twist_signal").click();
	assert.ok(Math.abs((await width("twist_signal")) - whole) < 1);
	await frame("landed").hover();
	assert.match(await page.textContent("#details"), /^landed \(twists\): .* in 7 calls$/);

	await page.keyboard.press("/");
	await page.keyboard.type("ON_SIG");
	assert.equal(await page.locator(".match").count(), 1);
	assert.match(await page.textContent("#matched"), /^0\.\d\d% matched$/);
	await page.click("#reset");
	assert.ok((await width("twist_signal")) < whole / 10);
	assert.deepEqual(complaints, []);
}

// speedscope draws on a canvas, but its table of functions is text.
async function checkSpeedscope(browser, file) {
	const complaints = [];
	const page = await open(browser, SPEEDSCOPE, complaints);

	await page.setInputFiles("#file", file);
	await page.getByText("Sandwich").click();
	await page.keyboard.press("Control+f");
	await page.getByRole("textbox").fill("twist_longjmp");
	await page.locator("tr", { hasText: "twist_longjmp" }).first().waitFor();
	assert.deepEqual(complaints.filter((text) => !/WebGL|GL Driver|fetched|ERR_FAILED/.test(text)), []);
}

(async () => {
	const browser = await chromium.launch({ executablePath: process.argv[2], args: QUIET, timeout: 300_000 });

	try {
		await checkFlameGraph(browser);
		await checkSpeedscope(browser, "twists.folded");
		await checkSpeedscope(browser, "timeline.json");
	} finally {
		await browser.close();
	}
})();
