"""A visitor with a browser."""

from io import BytesIO

import numpy as np
from PIL import Image
from playwright.sync_api import expect


class Visitor:
    def __init__(self, tab, url):
        self.tab, self.url = tab, url
        self.results = tab.locator("#results")

    def open(self):
        self.tab.goto(self.url)
        self.settled()

    def settled(self):
        expect(self.results.locator(".live")).to_have_attribute("aria-busy", "false")

    def click(self, role, name):
        self.tab.get_by_role(role, name=name, exact=True).click()

    def choose(self, pair):
        self.tab.get_by_label("Model pair").select_option(pair)

    def give(self, zone, *files):
        self.tab.locator(f"#{zone} input").set_input_files(files)

    def fetch(self, selector, attribute):
        self.settled()
        address = self.results.locator(selector).get_attribute(attribute)
        return BytesIO(self.tab.request.get(f"{self.url}/{address}").body())

    def shown(self, figure):
        return np.asarray(Image.open(self.fetch(f"#{figure} img", "src")))

    def download(self, name):
        expect(self.results.locator(f"a[download='{name}']")).to_be_visible()
        return self.fetch(f"a[download='{name}']", "href")

    def download_name(self, figure):
        self.settled()
        return self.results.locator(f"{figure} a").get_attribute("download")

    def faint_text(self):
        """The visible texts whose contrast, by WCAG 2, is under 4.5."""
        return self.tab.evaluate(
            """() => {
            const colour = (text) => text.match(/[\\d.]+/g).map(Number);
            const behind = (x) => {
                if (!x) return [255, 255, 255];
                const [r, g, b, a = 1] = colour(getComputedStyle(x).backgroundColor);
                return behind(x.parentElement).map((v, n) => v * (1 - a) + [r, g, b][n] * a);
            };
            const linear = (v) => (v <= 10.3 ? v / 3294.6 : ((v / 255 + 0.055) / 1.055) ** 2.4);
            const light = ([r, g, b]) =>
                0.05 + 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
            const hasText = (x) => [...x.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
            return [...document.body.querySelectorAll("*")]
                .filter((x) => hasText(x) && x.checkVisibility() && !x.closest(".visually-hidden"))
                .filter((x) => {
                    const ratio = light(colour(getComputedStyle(x).color)) / light(behind(x));
                    return Math.max(ratio, 1 / ratio) < 4.5;
                }).map((x) => x.outerHTML.slice(0, 120));
        }"""
        )

    def drag(self, start, end, over=".board"):
        self.tab.locator(over).scroll_into_view_if_needed()
        box = self.tab.locator(over).bounding_box()
        for (x, y), press in ((start, self.tab.mouse.down), (end, self.tab.mouse.up)):
            self.tab.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
            press()

    def drop(self, selector, *files):
        """Tells whether the page kept the browser from opening them."""
        script = """(target, files) => {
            const dataTransfer = new DataTransfer();
            for (const [name, bytes] of files)
                dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            const drop = new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true});
            return !target.dispatchEvent(drop);
        }"""
        sent = [[file.name, [*file.read_bytes()]] for file in files]
        return self.tab.locator(selector).evaluate(script, sent)
