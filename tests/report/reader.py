"""What a reader does with the report, and the names that must not trip it."""

import html
import re

NAMES = [
    "</script><script>alert(1)</script>",
    "=1+1",
    'a"b',
    "<img src=x onerror=alert(2)>",
    "%{x} {{7*7}}",
    "MARCH1",
    "007",
    "白蛋白",
]
CLASSES = ["$x^$ & co", "<b>WT/KO</b>", "对照"]


def text_of(path):
    """The words of a report that need no script."""
    body = path.read_text("utf-8").split("<body>")[1].split("<script")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


class Reader:
    def __init__(self, page, file):
        self.page, self.trouble = page, []
        # The machine may be busy with other tests.
        page.set_default_timeout(120_000)
        own = (file.as_uri(), "data:", "blob:")
        page.on("pageerror", lambda error: self.trouble.append(error))
        page.on("console", lambda message: message.type == "error" and self.trouble.append(message.text))
        page.on("dialog", lambda dialog: (self.trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(own) or self.trouble.append(request.url))
        page.goto(file.as_uri())
        self.wait()

    def wait(self):
        # A plot that has just been shown learns of its size, and so becomes busy, with the next frame.
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        self.page.wait_for_function(
            "document.querySelector('body.ready') && !document.querySelector('[aria-busy=true]')", polling=50
        )

    def column(self, title, table="gene-table"):
        """The cells under a heading, on the page of the table that is shown."""
        titles = self.page.locator(f"#{table} .on-screen th").all_text_contents()
        return self.page.locator(f"#{table} .on-screen td:nth-child({titles.index(title) + 1})").all_text_contents()

    def search(self, text):
        self.page.fill("#gene-filter [name=search]", text)
        return self.column("Gene") if self.page.locator("#gene-table [data-row]").count() else []

    def traces(self, figure):
        self.wait()
        return self.page.eval_on_selector(f"#{figure} .plot", "plot => plot.data")

    def texts(self, figure, kind="text"):
        self.wait()
        return self.page.locator(f"#{figure} svg {kind}").all_text_contents()

    def point_at(self, figure, x, y):
        """Move the mouse to these coordinates of a plot, and return what it tells."""
        self.wait()
        self.page.locator(f"#{figure}").scroll_into_view_if_needed()
        place = """(plot, [x, y]) => {
            const box = plot.querySelector(".nsewdrag").getBoundingClientRect();
            const share = (value, { range: [low, high] }) => (value - low) / (high - low);
            const { xaxis, yaxis } = plot.layout;
            return [box.left + box.width * share(x, xaxis), box.bottom - box.height * share(y, yaxis)];
        }"""
        self.page.mouse.move(*self.page.eval_on_selector(f"#{figure} .plot", place, [x, y]))
        return self.page.text_content(f"#{figure} .hovertext")

    def download(self, place, button):
        with self.page.expect_download() as pending:
            self.page.locator(f"#{place}").get_by_role("button", name=button, exact=True).click()
        return pending.value
