"""A program that turns the HTML on its stdin into Markdown. Its arguments are the URL and the charset."""

import contextlib
import sys
from urllib.parse import urljoin

import bs4
from markdownify import MarkdownConverter

_UNSEEN = ("script", "style", "template", "svg", "title")


def to_markdown(html: bytes, url: str, charset: str) -> str:
    soup = bs4.BeautifulSoup(html, "html.parser", from_encoding=charset or None)
    title = " ".join(soup.title.get_text().split()) if soup.title else ""
    for element in soup.find_all(_UNSEEN):
        element.extract()
    for tag, attribute in (("a", "href"), ("img", "src")):
        for element in soup.find_all(tag):
            link = str(element.attrs.pop(attribute, ""))
            if link and not link.startswith(("data:", "javascript:")):
                with contextlib.suppress(ValueError):
                    element[attribute] = urljoin(url, link)
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        text = converter.convert_soup(soup)
    except RecursionError:
        # Hundreds of unclosed tags nest too deeply for Markdown, but the words are still there.
        text = soup.get_text("\n", strip=True)
    return f"{title}\n\n{text.strip()}".strip()


if __name__ == "__main__":
    sys.stdout.buffer.write(to_markdown(sys.stdin.buffer.read(), *sys.argv[1:]).encode(errors="replace"))
